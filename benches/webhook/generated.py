"""An API server whose lists are generated a page at a time, so that a cluster of any size costs no storage."""

import json
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import blake2b
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from threading import Condition, Thread
from urllib.parse import parse_qsl, urlsplit
from uuid import UUID

import controllers
import manifests
from fleet import COMPONENTS, ORDER, workload_and_pod
from lab import Object, address, collection

WORKLOADS_PER_NAMESPACE = 100
CREATED = "2025-01-01T00:00:00Z"
LIST_VERSION = 900_000_000
BOOKMARK_SECONDS = 5
LEASES = "/apis/coordination.k8s.io/v1/namespaces/default/leases"
VERSION = {"major": "1", "minor": "34", "gitVersion": "v1.34.3"}

COLLECTION = re.compile(
    r"/apis?/(?P<api_version>v1|[^/]+/v[^/]+)(/namespaces/(?P<namespace>[^/]+))?/(?P<plural>[a-z]+)(/(?P<name>[^/]+))?"
)
LABEL_TERM = re.compile(r"([\w./-]+)(?:==?([\w.-]*))?")

# Formatting a text is far cheaper than building an object, so templates have these in place of what varies.
NAMESPACE, HASH, RESOURCE_VERSION, IP = "%(namespace)s", "%(hash)s", "%(version)d", "%(ip)s"
# Every uid in a namespace ends in the same 12 digits. That lets a template hold the uid of its owner.
UID_END = "%(uid_end)s"


@dataclass(frozen=True)
class Shape:
    workloads: int
    members: int
    pods_each: int

    def namespaces(self) -> int:
        return self.workloads // WORKLOADS_PER_NAMESPACE

    def instances(self) -> int:
        return self.members // len(COMPONENTS)


def digest(text: str, octets: int) -> str:
    return blake2b(text.encode(), digest_size=octets).hexdigest()


def uid_of(body: Object) -> str:
    return str(UUID(digest(f"{body['kind']}/{body['metadata']['name']}", 16)))


def as_stored(body: Object, **fields: object) -> Object:
    uid = uid_of(body)[:-12] + UID_END
    stored = {"uid": uid, "resourceVersion": RESOURCE_VERSION, "generation": 1, "creationTimestamp": CREATED}
    metadata = {key: value for key, value in body["metadata"].items() if value is not None}
    return {**body, "metadata": metadata | stored, **fields}


def running(manifest: Object, replicas: int) -> Iterator[Object]:
    """Gives the workload, its ReplicaSet and its pods as they are after a complete first rollout."""
    owner = workload = as_stored(manifest, spec={**manifest["spec"], "replicas": replicas})
    if workload["kind"] == "Deployment":
        workload["metadata"]["annotations"] = {controllers.REVISION_NUMBER: "1"}
        owner = as_stored(controllers.replica_set(workload, HASH, 1))
        yield {**owner, "status": controllers.ready_replicas(owner)}
    yield {**workload, "status": controllers.workload_status(workload, HASH, HASH, CREATED)}
    for ordinal in range(replicas):
        pod = controllers.pod(owner, HASH, ordinal)
        yield as_stored(pod, status=controllers.pod_status(pod, CREATED, IP))


def one_namespace(shape: Shape) -> Iterator[tuple[str, Object]]:
    """Gives what every namespace has, each object with the name that its revision hash is derived from."""
    namespace = manifests.resource("v1", "Namespace", NAMESPACE, labels={"kubernetes.io/metadata.name": NAMESPACE})
    yield "", as_stored(namespace, status={"phase": "Active"})
    ordered = shape.instances() // shape.namespaces()
    for application, count in [("shop", ordered), ("blog", WORKLOADS_PER_NAMESPACE // len(COMPONENTS) - ordered)]:
        for instance in (f"{application}-{n}" for n in range(count)):
            service = manifests.service(NAMESPACE, instance, manifests.identity(application, instance, "gateway"))
            service["spec"] |= {"type": "ClusterIP", "clusterIP": IP, "clusterIPs": [IP]}
            yield instance, as_stored(service, status={"loadBalancer": {}})
            for component in COMPONENTS:
                workload, _ = workload_and_pod(NAMESPACE, application, instance, component)
                if application == "blog":
                    # Teams run images of their own. One image for all would flatter a cache that shares equal strings.
                    [container] = workload["spec"]["template"]["spec"]["containers"]
                    container["image"] = f"registry.example/{NAMESPACE}/{instance}-{component}:1.0.0"
                yield from ((workload["metadata"]["name"], body) for body in running(workload, shape.pods_each))


def namespace_name(number: int) -> str:
    return f"team-{number:05}"


def has_labels(item: str, selector: str) -> bool:
    """Knows the terms `key` and `key=value`. Any other raises, which fails the run."""
    labels = json.loads(item)["metadata"].get("labels", {})
    for term in selector.split(","):
        if not (match := LABEL_TERM.fullmatch(term)):
            raise ValueError(f"cannot select by {selector}")
        if match[1] not in labels or match[2] not in (None, labels[match[1]]):
            return False
    return True


def merged(target: object, patch: object) -> object:
    """Applies a JSON merge patch. A Lease has no lists, so a strategic patch and an apply come to the same."""
    if not isinstance(patch, dict):
        return patch
    old = target if isinstance(target, dict) else {}
    changed = {key: merged(old.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in (old | changed).items() if value is not None}


class GeneratedApi(ThreadingHTTPServer):
    # rollguard opens a connection for each kind at once.
    request_queue_size = 64

    def __init__(self, shape: Shape) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.shape, self.is_closed, self.changed = shape, False, Condition()
        # These requests got no real answer, so the figures cannot be trusted unless the list stays empty.
        self.unexpected: list[str] = []
        self.version = LIST_VERSION
        self.stored: dict[str, Object] = {}
        self.store(address(ORDER), as_stored(ORDER))
        self.templates: dict[str, list[tuple[str, str]]] = {}
        self.kinds = {collection(ORDER).rsplit("/", 1)[1]: ORDER["kind"]}
        self.namespaces = {namespace_name(number): number for number in range(shape.namespaces())}
        # A real list is sorted by namespace and name, and the order of insertion decides how full a B-tree is.
        for seed, body in sorted(one_namespace(shape), key=lambda pair: pair[1]["metadata"]["name"]):
            text = json.dumps({key: value for key, value in body.items() if key not in ("apiVersion", "kind")})
            plural = collection(body).rsplit("/", 1)[1]
            self.templates.setdefault(plural, []).append((seed, text))
            self.kinds[plural] = body["kind"]

    def count(self, plural: str) -> int:
        return len(self.templates.get(plural, [])) * self.shape.namespaces()

    def item(self, plural: str, index: int) -> str:
        number, place = divmod(index, len(self.templates[plural]))
        seed, text = self.templates[plural][place]
        return text % {
            "namespace": namespace_name(number),
            "hash": digest(f"{number}/{seed}", 5),
            "uid_end": digest(str(number), 6),
            "version": LIST_VERSION - 1 - index,
            "ip": f"10.{index >> 16 & 255}.{index >> 8 & 255}.{index & 255}",
        }

    def indexes(self, plural: str, namespace: str | None) -> range:
        """A kind that is not generated has no objects, so rollguard may list and watch any."""
        if namespace is None:
            return range(self.count(plural))
        if (number := self.namespaces.get(namespace)) is None:
            return range(0)
        each = len(self.templates.get(plural, []))
        return range(number * each, (number + 1) * each)

    def find(self, plural: str, namespace: str | None, name: str) -> str | None:
        indexes = self.indexes(plural, name if plural == "namespaces" else namespace)
        items = (self.item(plural, index) for index in indexes)
        return next((item for item in items if json.loads(item)["metadata"]["name"] == name), None)

    def page(self, plural: str, namespace: str | None, query: dict[str, str]) -> str:
        indexes = self.indexes(plural, namespace)
        # The token is the position of the next object, so a page costs the same wherever it is in the list.
        rest, selector = iter(indexes[int(query.get("continue", 0)) :]), query.get("labelSelector")
        items = (self.item(plural, index) for index in rest)
        selected = (item for item in items if not selector or has_labels(item, selector))
        chosen = list(islice(selected, int(query.get("limit", 0)) or None))
        if self.kinds.get(plural) == ORDER["kind"]:
            chosen = [json.dumps(self.stored[address(ORDER)])]
        metadata = {"resourceVersion": str(LIST_VERSION)}
        if (following := next(rest, None)) is not None:
            metadata["continue"] = str(following - indexes.start)
        return f'{{"metadata": {json.dumps(metadata)}, "items": [{",".join(chosen)}]}}'

    def store(self, path: str, body: Object) -> Object:
        with self.changed:
            self.version += 1
            own = {"resourceVersion": str(self.version), "uid": str(UUID(digest(path, 16)))}
            self.stored[path] = {**body, "metadata": body["metadata"] | own}
            self.changed.notify_all()
            return self.stored[path]

    def events(self, api_version: str, plural: str, query: dict[str, str]) -> Iterator[Object]:
        """Only the order ever changes: its status comes back to rollguard. Bookmarks keep a quiet watch alive."""
        kind, since = self.kinds.get(plural, "Object"), int(query.get("resourceVersion", 0))
        deadline = time.monotonic() + int(query.get("timeoutSeconds", 1800))

        def has_news() -> bool:
            return kind == ORDER["kind"] and int(self.stored[address(ORDER)]["metadata"]["resourceVersion"]) > since

        while not self.is_closed and (left := deadline - time.monotonic()) > 0:
            with self.changed:
                self.changed.wait_for(lambda: self.is_closed or has_news(), min(left, BOOKMARK_SECONDS))
                order, since = self.stored[address(ORDER)] if has_news() else None, self.version
            if order:
                yield {"type": "MODIFIED", "object": order}
            elif query.get("allowWatchBookmarks") == "true":
                mark = {"apiVersion": api_version, "kind": kind, "metadata": {"resourceVersion": str(since)}}
                yield {"type": "BOOKMARK", "object": mark}

    def assert_all_answered(self) -> None:
        assert not self.unexpected, f"the generated API server could not answer {self.unexpected[:3]}"

    def handle_error(self, request: object, client_address: object) -> None:
        # Ending rollguard breaks its connections, which is no fault.
        if not isinstance(error := sys.exception(), ConnectionError):
            self.unexpected.append(repr(error))


class Handler(BaseHTTPRequestHandler):
    server: GeneratedApi
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        if url.path.rstrip("/") == "/version":
            unread = ["buildDate", "compiler", "gitCommit", "gitTreeState", "goVersion", "platform"]
            self.answer(200, dict.fromkeys(unread, "") | VERSION)
        elif url.path in self.server.stored:
            self.answer(200, self.server.stored[url.path])
        elif not (match := COLLECTION.fullmatch(url.path)) or query.keys() & {"fieldSelector", "sendInitialEvents"}:
            self.refuse()
        elif "watch" in query:
            self.stream(self.server.events(match["api_version"], match["plural"], query))
        elif not match["name"]:
            self.answer(200, self.server.page(match["plural"], match["namespace"], query))
        elif item := self.server.find(match["plural"], match["namespace"], match["name"]):
            types = {"apiVersion": match["api_version"], "kind": self.server.kinds[match["plural"]]}
            self.answer(200, types | json.loads(item))
        else:
            self.not_found()

    def write(self) -> None:
        path, body = urlsplit(self.path).path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.command == "POST" and path.endswith("/events"):
            self.answer(201, body)
        elif self.command == "POST" and path.endswith("/selfsubjectaccessreviews"):
            self.answer(201, body | {"status": {"allowed": True}})
        elif self.command == "POST" and path == LEASES:
            self.answer(201, self.server.store(f"{LEASES}/{body['metadata']['name']}", body))
        elif path.startswith(LEASES) and path in self.server.stored:
            lease = merged(self.server.stored[path], body) if self.command == "PATCH" else body
            assert isinstance(lease, dict)
            self.answer(200, self.server.store(path, lease))
        elif self.command == "PATCH" and path == address(ORDER) + "/status":
            [status] = [operation["value"] for operation in body if operation["path"] == "/status"]
            self.answer(
                200, self.server.store(address(ORDER), {**self.server.stored[address(ORDER)], "status": status})
            )
        else:
            self.refuse()

    do_POST = do_PUT = do_PATCH = write

    def answer(self, code: int, body: Object | str) -> None:
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.begin(code, "Content-Length", str(len(data)))
        self.wfile.write(data)

    def stream(self, events: Iterator[Object]) -> None:
        self.begin(200, "Transfer-Encoding", "chunked")
        for event in events:
            line = json.dumps(event).encode() + b"\n"
            self.wfile.write(b"%x\r\n%s\r\n" % (len(line), line))
        self.wfile.write(b"0\r\n\r\n")

    def begin(self, code: int, header: str, value: str) -> None:
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header(header, value)
        self.end_headers()

    def not_found(self) -> None:
        self.answer(404, {"kind": "Status", "status": "Failure", "reason": "NotFound", "message": "", "code": 404})

    def refuse(self) -> None:
        self.server.unexpected.append(f"{self.command} {self.path}")
        self.not_found()

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def serving(shape: Shape) -> Iterator[GeneratedApi]:
    with GeneratedApi(shape) as api:
        Thread(target=api.serve_forever, daemon=True).start()
        try:
            yield api
        finally:
            with api.changed:
                api.is_closed = True
                api.changed.notify_all()
            api.shutdown()
