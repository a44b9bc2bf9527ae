"""Reviews as a real API server sends them, captured afresh on each run."""

import json
import ssl
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import manifests
from lab import Lab, Object, address, eventually
from manifests import stateful_set

NAMESPACE = "captured"
MANY_SETTINGS = 12_900


@dataclass
class Review:
    name: str
    body: bytes
    # What rollguard and OPA must both answer, where that is known.
    outcome: str | None

    def title(self) -> str:
        size = len(self.body)
        return f"{self.name}, {size / 1e6:.1f} MB" if size > 1e6 else f"{self.name}, {size / 1e3:.0f} KB"


Reviews = dict[str, Review]


def outcome(answer: bytes) -> str:
    response = json.loads(answer)["response"]
    if response.get("status", {}).get("code", 403) != 403:
        return "error"
    return "deny" if not response["allowed"] else "repair" if "patch" in response else "allow"


class Recorder(ThreadingHTTPServer):
    last = b""


class RecordingHandler(BaseHTTPRequestHandler):
    server: Recorder

    def do_POST(self) -> None:
        self.server.last = self.rfile.read(int(self.headers["Content-Length"]))
        response = {"uid": json.loads(self.server.last)["request"]["uid"], "allowed": False, "status": {"code": 418}}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        answer = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def capture(lab: Lab) -> Reviews:
    recorder = Recorder(("127.0.0.1", 0), RecordingHandler)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(lab.dir / "tls.crt", lab.dir / "tls.key")
    recorder.socket = tls.wrap_socket(recorder.socket, server_side=True)
    Thread(target=recorder.serve_forever, daemon=True).start()

    api = lab.api()
    service = manifests.service(NAMESPACE, "archive", manifests.identity("archive", "archive", "store"))
    large = stateful_set(NAMESPACE, "large", settings=MANY_SETTINGS)
    registration = manifests.registration(NAMESPACE, recorder.server_port, "/", lab.ca_bundle)
    api.create(manifests.namespace(NAMESPACE), manifests.webhook_service(), registration)
    api.create(service, stateful_set(NAMESPACE), large)
    eventually("the recorder", lambda: api.send("PUT", address(service), service, (200, 418)) and recorder.last)

    def update(name: str, body: Object, expected: str) -> Review:
        api.send("PUT", address(body), body, expected=(418,))
        return Review(name, recorder.last, expected)

    reviews = {
        "allow": update("StatefulSet allowed", stateful_set(NAMESPACE, version="1.1.0"), "allow"),
        "repair": update("StatefulSet repaired", stateful_set(NAMESPACE, version="1.1.0", chart="1.1.0"), "repair"),
        "deny": update("StatefulSet denied", stateful_set(NAMESPACE, version="1.1.0", size="60Gi"), "deny"),
        "service": update("Service repaired", service, "repair"),
        "large": update(
            "StatefulSet allowed", stateful_set(NAMESPACE, "large", version="1.1.0", settings=MANY_SETTINGS), "allow"
        ),
    }
    for body in [registration, large]:
        api.send("DELETE", address(body), {})
    recorder.shutdown()
    return reviews
