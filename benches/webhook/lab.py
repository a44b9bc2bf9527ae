"""Servers on loopback, their CPU and memory, and a client that costs little itself."""

import base64
import json
import os
import secrets
import socket
import ssl
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
RELEASE = TARGET / os.environ.get("CARGO_BUILD_TARGET", "") / "release"
WEBHOOK_SERVICE = "webhook"

# A JSON object, such as a manifest or a part of one.
Object = dict[str, Any]


def tool(package: str, program: str) -> Path:
    return Path(subprocess.check_output([ROOT / "scripts/tools", "path", package], text=True).strip()) / program


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def trusting(ca_file: Path) -> ssl.SSLContext:
    tls = ssl.create_default_context(cafile=ca_file)
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return tls


def eventually(what: str, holds: Callable[[], object], patience: float = 300) -> None:
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        try:
            if holds():
                return
        except OSError:
            pass
        time.sleep(0.1)
    raise TimeoutError(f"gave up waiting for {what}")


class Connection:
    """HTTP/1.1 with keep-alive, which is how the API server calls a webhook behind a Service."""

    def __init__(self, port: int, tls: ssl.SSLContext | None = None, headers: str = "") -> None:
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=120)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname="127.0.0.1")
        self.reader, self.headers = self.socket.makefile("rb"), headers

    def encode(self, method: str, path: str, body: bytes = b"", media: str = "application/json") -> bytes:
        head = f"{method} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: {media}\r\n{self.headers}"
        return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body

    def exchange(self, request: bytes) -> tuple[int, bytes]:
        self.socket.sendall(request)
        if not (line := self.reader.readline()):
            raise ConnectionResetError("the server closed the connection")
        status, length = int(line.split()[1]), None
        while (line := self.reader.readline().lower()).strip():
            if line.startswith(b"content-length:"):
                length = int(line.split(b":")[1])
        if length is not None:
            return status, self.reader.read(length)
        chunks = []
        while size := int(self.reader.readline(), 16):
            chunks.append(self.reader.read(size + 2)[:-2])
        self.reader.readline()
        return status, b"".join(chunks)

    def get(self, path: str) -> tuple[int, bytes]:
        return self.exchange(self.encode("GET", path))


class Api(Connection):
    def send(self, method: str, path: str, body: Object, expected: tuple[int, ...] = (200, 201)) -> bytes:
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        status, answer = self.exchange(self.encode(method, path, json.dumps(body).encode(), media))
        if status not in expected:
            raise RuntimeError(f"{method} {path}: {status} {answer[:600]!r}")
        return answer

    def create(self, *objects: Object) -> None:
        for body in objects:
            self.send("POST", collection(body), body)


def collection(body: Object) -> str:
    root = "/api/" if body["apiVersion"] == "v1" else "/apis/"
    namespace = body["metadata"].get("namespace")
    plural = (body["kind"].lower() + "s").replace("policys", "policies")
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"{root}{body['apiVersion']}{scope}/{plural}"


def address(body: Object) -> str:
    return f"{collection(body)}/{body['metadata']['name']}"


def total(metrics: bytes, name: str, *labels: str) -> float:
    """The sum of the samples of `name` that have all `labels`."""
    samples = (line.rsplit(" ", 1) for line in metrics.decode().splitlines() if line.startswith(name))
    return sum(float(value) for series, value in samples if all(label in series for label in labels))


class Server:
    def __init__(self, lab: "Lab", name: str, program: Path, arguments: str, port: int, path: str = "/mutate") -> None:
        self.lab, self.name, self.program, self.port, self.path = lab, name, program, port, path
        with open(lab.dir / f"{name}.log", "ab") as log:
            environment = {"PATH": os.environ["PATH"], "HOME": str(lab.dir)}
            self.process = subprocess.Popen(
                [program, *arguments.split()], cwd=lab.dir, env=environment, stdout=log, stderr=log
            )
        lab.servers.append(self)
        eventually(name, lambda: self.is_running() and socket.create_connection(("127.0.0.1", port)))

    def is_running(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(f"{self.name} ended:\n{(self.lab.dir / f'{self.name}.log').read_text()[-2000:]}")
        return True

    def connect(self) -> Connection:
        return Connection(self.port, self.lab.tls)

    def cpu(self) -> float:
        """User and system seconds of all its threads, from the clock that clock_getcpuclockid(3) names."""
        return time.clock_gettime((~self.process.pid << 3) | 2)

    def await_idle(self) -> None:
        """Waits until it uses under 1% of a core for two seconds, which outlasts the pause between status writes."""

        def is_idle() -> bool:
            before = self.cpu()
            time.sleep(2)
            return self.is_running() and self.cpu() - before < 0.02

        eventually(f"{self.name} to be idle", is_idle)

    def mebibytes(self, field: str) -> float:
        """VmRSS is resident now, and VmHWM is the peak."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) / 1024

    def forget_peak(self) -> None:
        Path(f"/proc/{self.process.pid}/clear_refs").write_text("5")

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()


class Rollguard(Server):
    def __init__(self, lab: "Lab", connected: bool = True, binary: Path | None = None) -> None:
        port, self.admin_port = free_port(), free_port()
        flags = f"""serve --listen 127.0.0.1:{port} --admin-listen 127.0.0.1:{self.admin_port}
            --tls-cert tls.crt --tls-key tls.key {"--kubeconfig kubeconfig" if connected else ""}"""
        super().__init__(lab, "rollguard", binary or lab.binary, flags, port)
        eventually("rollguard", lambda: self.is_running() and Connection(self.admin_port).get("/readyz")[0] == 200)

    def metric(self, name: str, *labels: str) -> float:
        return total(Connection(self.admin_port).get("/metrics")[1], name, *labels)


class Lab:
    """etcd and an API server. No controller manager runs, so nothing writes but the benchmark and rollguard."""

    def __init__(self, folder: str, binary: Path) -> None:
        self.dir, self.binary = Path(folder), binary
        self.servers: list[Server] = []
        self.token, self.api_port, self.etcd_port = secrets.token_hex(), free_port(), free_port()

    def start(self) -> None:
        self.write_credentials()
        url = f"http://127.0.0.1:{self.etcd_port}"
        flags = f"""--data-dir etcd --unsafe-no-fsync --listen-client-urls {url} --advertise-client-urls {url}
            --listen-peer-urls http://127.0.0.1:{free_port()} --max-request-bytes 4000000"""
        Server(self, "etcd", tool("etcd", "etcd"), flags, self.etcd_port)
        self.start_api_server()
        self.kubectl("create -f -", subprocess.check_output([self.binary, "crds"]))
        self.kubectl("wait --for=condition=Established crds --all")

    def close(self) -> None:
        for server in reversed(self.servers):
            server.stop()

    def write_credentials(self) -> None:
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
        leaf = f"""-CA ca.crt -CAkey ca.key -subj /CN=bench -addext basicConstraints=CA:FALSE
            -addext subjectAltName=IP:127.0.0.1,DNS:{WEBHOOK_SERVICE}.default.svc"""
        for name, flags in [("ca", "-subj /CN=bench-ca"), ("tls", leaf)]:
            command = f"openssl {request} {flags} -keyout {name}.key -out {name}.crt"
            subprocess.run(command.split(), cwd=self.dir, check=True, capture_output=True)
        self.tls = trusting(self.dir / "ca.crt")
        self.ca_bundle = base64.b64encode((self.dir / "ca.crt").read_bytes()).decode()
        (self.dir / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        self.write_kubeconfig(f"https://127.0.0.1:{self.api_port}")

    def write_kubeconfig(self, server: str) -> None:
        cluster = {"server": server, "certificate-authority-data": self.ca_bundle}
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "bench",
            "clusters": [{"name": "bench", "cluster": cluster}],
            "users": [{"name": "bench", "user": {"token": self.token}}],
            "contexts": [{"name": "bench", "context": {"cluster": "bench", "user": "bench", "namespace": "default"}}],
        }
        (self.dir / "kubeconfig").write_text(json.dumps(kubeconfig))

    def start_api_server(self) -> None:
        flags = f"""--bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none
            --secure-port {self.api_port} --etcd-servers http://127.0.0.1:{self.etcd_port}
            --service-cluster-ip-range 10.96.0.0/16 --tls-cert-file tls.crt --tls-private-key-file tls.key
            --token-auth-file tokens.csv --authorization-mode RBAC --disable-admission-plugins ServiceAccount
            --service-account-issuer https://kubernetes.default.svc --service-account-key-file tls.crt
            --service-account-signing-key-file tls.key"""
        self.api_server = Server(self, "api-server", tool("kubernetes", "kube-apiserver"), flags, self.api_port)
        eventually("the API server", lambda: self.api_server.is_running() and self.api().get("/readyz")[0] == 200)

    def api(self) -> Api:
        return Api(self.api_port, self.tls, f"Authorization: Bearer {self.token}\r\nUser-Agent: helm\r\n")

    def kubectl(self, arguments: str, stdin: bytes = b"") -> None:
        command = [
            str(tool("kubernetes", "kubectl")),
            "--kubeconfig=kubeconfig",
            "--cache-dir=cache",
            *arguments.split(),
        ]
        subprocess.run(command, cwd=self.dir, input=stdin, check=True, stdout=subprocess.DEVNULL)

    def limit(self) -> Server:
        port = free_port()
        return Server(self, "uid echo", RELEASE / "uid-echo", f"127.0.0.1:{port} tls.crt tls.key", port)

    def opa(self) -> Server:
        port = free_port()
        (self.dir / "opa.rego").write_bytes((HERE / "opa.rego").read_bytes())
        flags = f"""run --server --skip-version-check --log-level error --addr https://127.0.0.1:{port}
            --tls-cert-file tls.crt --tls-private-key-file tls.key opa.rego"""
        return Server(self, "OPA", tool("opa", "opa"), flags, port, path="/")


@contextmanager
def new_lab(binary: Path) -> Iterator[Lab]:
    """Gives a lab in which nothing runs yet, and afterwards ends its servers and removes its files."""
    with tempfile.TemporaryDirectory() as folder, closing(Lab(folder, binary.resolve())) as lab:
        yield lab
