"""One large instance of one order: what an upgrade, a rollback and `rollguard check` cost for each member."""

import json
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from hashlib import blake2b
from http.client import HTTPSConnection
from pathlib import Path
from queue import Empty, SimpleQueue
from resource import RUSAGE_CHILDREN, getrusage
from statistics import median
from threading import Event, Thread

import controllers
import manifests
from fleet import COMPONENTS, workload_and_pod
from fleet import ORDER as FLEET_ORDER
from lab import Api, Lab, Object, Rollguard, address, collection, eventually, new_lab, total
from parts import table

NAMESPACE = "shop"
INSTALLED, UPGRADED = "1.0.0", "1.1.0"
STAGES = range(len(COMPONENTS))
DID_NOT_END = "did not end"
CHECK_RUNS = 3
# The API server reads Services, namespaces and Leases itself, so requests for those are not counted.
COUNTED = ['group="apps"', 'group="batch"', 'group="rollguard.dev"', 'resource="pods"']
# Every member has the same application name, so all of the fleet's groups of five form one instance.
ORDER = {
    **FLEET_ORDER,
    "spec": {**FLEET_ORDER["spec"], "instanceLabel": "app.kubernetes.io/name", "whenEarly": "Hold"},
}


def members(size: int, version: str) -> list[Object]:
    """The manifests in the order in which Helm sends them: by kind, and then by name, which mixes the stages."""
    places = (divmod(number, len(COMPONENTS)) for number in range(size))
    made = [workload_and_pod(NAMESPACE, "shop", f"shop-{group:05}", COMPONENTS[stage])[0] for group, stage in places]
    made = json.loads(json.dumps(made).replace(INSTALLED, version))
    return sorted(made, key=lambda member: (member["kind"], member["metadata"]["name"]))


def stage_of(member: Object) -> int:
    return COMPONENTS.index(member["metadata"]["labels"]["app.kubernetes.io/component"])


def version_of(member: Object) -> str:
    return str(member["spec"]["template"]["spec"]["containers"][0]["image"].rsplit(":", 1)[1])


def revision_of(member: Object) -> str:
    return blake2b(f"{member['metadata']['name']}:{version_of(member)}".encode(), digest_size=5).hexdigest()


def moment_of(body: Object) -> int:
    return int(body["metadata"]["resourceVersion"])


def is_held(member: Object) -> bool:
    """Looks at the brake, as the controllers do, and not at rollguard's annotation."""
    strategy = member["spec"].get("updateStrategy", {})
    partition = strategy.get("rollingUpdate", {}).get("partition", 0)
    return bool(member["spec"].get("paused") or strategy.get("type") == "OnDelete" or partition > 0)


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def write(api: Api, method: str, path: str, body: Object) -> Object:
    return dict(json.loads(api.send(method, path, body)))


@dataclass
class Running:
    """What the controllers have made for one member."""

    revision: str = ""
    revision_number: int = 0
    observed_generation: int = 0
    pod_path: str = ""
    # The paths of a Deployment's ReplicaSets, by revision.
    replica_sets: dict[str, str] = field(default_factory=dict)

    def roll(self, api: Api, member: Object) -> int:
        """Replaces the member's pod with a Ready one of its template. Gives the moment when the old pod was gone."""
        old, self.revision = self.revision, revision_of(member)
        self.revision_number += 1
        if member["kind"] == "StatefulSet":
            gone = self.delete_pod(api)
            self.pod_path = self.start_pod(api, member)
            return gone

        wanted = controllers.replica_set(member, self.revision, self.revision_number)
        if self.revision in self.replica_sets:
            new = write(api, "PATCH", address(wanted), wanted)
        else:
            new = write(api, "POST", collection(wanted), wanted)
        self.replica_sets[self.revision] = address(new)
        pod_path = self.start_pod(api, new)
        api.send("PATCH", address(new) + "/status", {"status": controllers.ready_replicas(new)})
        if old:
            emptied = write(api, "PATCH", self.replica_sets[old], {"spec": {"replicas": 0}})
            api.send("PATCH", address(emptied) + "/status", {"status": controllers.ready_replicas(emptied)})
        gone, self.pod_path = self.delete_pod(api), pod_path
        return gone

    def start_pod(self, api: Api, owner: Object) -> str:
        pod = controllers.pod(owner, self.revision, 0)
        api.create(pod)
        api.send("PATCH", address(pod) + "/status", {"status": controllers.pod_status(pod, now(), "10.0.0.1")})
        return address(pod)

    def delete_pod(self, api: Api) -> int:
        return moment_of(write(api, "DELETE", self.pod_path, {"gracePeriodSeconds": 0})) if self.pod_path else 0

    def observe(self, api: Api, member: Object) -> Object:
        """Writes the status, once for each generation. Gives the member as it is stored afterwards."""
        if member["metadata"]["generation"] <= self.observed_generation:
            return member
        self.observed_generation = member["metadata"]["generation"]
        body = {"status": controllers.workload_status(member, self.revision, revision_of(member), now())}
        if member["kind"] == "Deployment":
            body["metadata"] = {"annotations": {controllers.REVISION_NUMBER: str(self.revision_number)}}
        return write(api, "PATCH", address(member) + "/status", body)


@dataclass
class Change:
    """What happened to the members on their way to one version.

    Moments are resourceVersions. With one etcd those order all writes exactly, however late a watch delivers them.
    """

    version: str
    deadline: float
    is_rollback: bool = False
    refusals: int = 0
    held: set[str] = field(default_factory=set)
    started: dict[str, int] = field(default_factory=dict)
    old_pod_gone: dict[str, int] = field(default_factory=dict)
    completed: dict[str, int] = field(default_factory=dict)

    def out_of_turn(self, everyone: list[Object]) -> Iterator[str]:
        # A rollback waits only for the pods above its target to go, not for a stage to be complete.
        awaited = self.old_pod_gone if self.is_rollback else self.completed
        turn = 0.0
        for stage in sorted(STAGES, reverse=self.is_rollback):
            names = [member["metadata"]["name"] for member in everyone if stage_of(member) == stage]
            yield from (name for name in names if name in self.started and self.started[name] < turn)
            turn = max(turn, *(awaited.get(name, float("inf")) for name in names))


class Cluster:
    """Plays Helm, the controllers and the kubelet. It only watches and writes, so every read is rollguard's."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.running: defaultdict[str, Running] = defaultdict(Running)
        # The other threads pass their errors through this queue, so that one ends the run at once.
        self.seen: SimpleQueue[Object | Exception] = SimpleQueue()
        for plural in ["deployments", "statefulsets"]:
            Thread(target=self.watch, args=[plural], daemon=True).start()

    def watch(self, plural: str) -> None:
        path, since = f"/apis/apps/v1/namespaces/{NAMESPACE}/{plural}?watch=true&resourceVersion=", "0"
        try:
            # The API server ends a watch that is old or has fallen behind.
            while True:
                with closing(HTTPSConnection("127.0.0.1", self.lab.api_port, context=self.lab.tls)) as connection:
                    connection.request("GET", path + since, headers={"Authorization": f"Bearer {self.lab.token}"})
                    for event in map(json.loads, connection.getresponse()):
                        if event.get("type") not in ("ADDED", "MODIFIED"):
                            raise RuntimeError(f"the watch of {plural} gave {event}")
                        since = event["object"]["metadata"]["resourceVersion"]
                        self.seen.put(event["object"])
        except Exception as error:
            # This also ends the thread once the lab has closed, when nothing reads the queue any more.
            self.seen.put(error)

    def send(self, batch: list[Object], change: Change, stop: Event) -> None:
        """Sends one member at a time. A refusal is counted and sent again, as a user would run Helm again."""
        try:
            api = self.lab.api()
            for member in batch:
                while not stop.is_set() and patch(api, member)["kind"] == "Status":
                    change.refusals += 1
                    stop.wait(0.1)
        except Exception as error:
            self.seen.put(error)

    def complete(self, batch: list[Object], change: Change) -> bool:
        """Completes each member that is free to roll. Gives whether the whole batch ended before the deadline."""
        api, waiting = self.lab.api(), {member["metadata"]["name"] for member in batch}
        while waiting and (left := change.deadline - time.monotonic()) > 0:
            try:
                member = self.seen.get(timeout=left)
            except Empty:
                break
            if isinstance(member, Exception):
                raise member
            name = member["metadata"]["name"]
            if version_of(member) != change.version:
                continue
            running = self.running[name]
            if is_held(member):
                change.held.add(name)
                running.observe(api, member)
                continue
            if name not in change.started:
                change.started[name] = moment_of(member)
                change.old_pod_gone[name] = running.roll(api, member)
            member = running.observe(api, member)
            change.completed.setdefault(name, moment_of(member))
            if member["status"].get("observedGeneration") == member["metadata"]["generation"]:
                waiting.discard(name)
        return not waiting

    def roll_out(self, batch: list[Object], change: Change) -> bool:
        stop = Event()
        with ThreadPoolExecutor(1) as helm:
            helm.submit(self.send, batch, change, stop)
            try:
                return self.complete(batch, change)
            finally:
                stop.set()


def patch(api: Api, member: Object, query: str = "") -> Object:
    """Gives the stored member, or a Status if a webhook denied the change or did not answer in time."""
    return dict(json.loads(api.send("PATCH", address(member) + query, member, expected=(200, 403, 500))))


def reads(lab: Lab) -> tuple[float, float]:
    """How many GET and LIST requests of the counted kinds the API server has answered, and with how many bytes."""
    metrics = lab.api().get("/metrics")[1]
    series = [(f'verb="{verb}"', kinds) for verb in ["GET", "LIST"] for kinds in COUNTED]
    return (
        sum(total(metrics, "apiserver_request_total", *labels) for labels in series),
        sum(total(metrics, "apiserver_response_sizes_sum", *labels) for labels in series),
    )


def await_policy(lab: Lab, size: int, when_early: str) -> None:
    """Sends an early change as a dry run until the webhooks treat it as `when_early` says."""
    api, early = lab.api(), max(members(size, UPGRADED), key=stage_of)
    api.send("PATCH", address(ORDER), {"spec": {"whenEarly": when_early}})

    def is_in_force() -> bool:
        answer = patch(api, early, "?dryRun=All")
        if when_early == "Deny":
            return answer.get("code") == 403
        if answer["kind"] == "Status":
            return False
        calls = "apiserver_admission_webhook_admission_duration_seconds_count"
        return is_held(answer) and total(api.get("/metrics")[1], calls, 'name="workloads.rollguard.dev"') > 0

    eventually(f"whenEarly: {when_early}", is_in_force)


def install(lab: Lab, size: int) -> tuple[Cluster, Rollguard]:
    lab.start()
    api, everyone = lab.api(), members(size, INSTALLED)
    api.create(manifests.namespace(NAMESPACE), manifests.webhook_service(), ORDER, *everyone)
    cluster = Cluster(lab)
    assert cluster.complete(everyone, Change(INSTALLED, time.monotonic() + 300)), f"the installation {DID_NOT_END}"
    rollguard = Rollguard(lab)
    lab.api().create(*manifests.chart_registrations(rollguard.port, lab.ca_bundle))
    eventually("the lead", lambda: rollguard.metric("rollguard_order_instances", 'phase="Complete"') == 1)
    return cluster, rollguard


def changes_of_version(lab: Lab, size: int, time_limit: float) -> Iterator[list[str]]:
    cluster, rollguard = install(lab, size)
    for title, when_early, version in [
        ("Upgrade", "Hold", UPGRADED),
        ("Rollback", "Hold", INSTALLED),
        ("Upgrade under Deny", "Deny", UPGRADED),
    ]:
        everyone, is_rollback = members(size, version), version == INSTALLED
        batches = [everyone]
        if when_early == "Deny":
            batches = [[member for member in everyone if stage_of(member) == stage] for stage in STAGES]
        if not is_rollback:
            await_policy(lab, size, when_early)
        rollguard.await_idle()

        before, cpu_before, began = reads(lab), rollguard.cpu(), time.monotonic()
        change = Change(version, began + time_limit, is_rollback)
        has_ended = all(cluster.roll_out(batch, change) for batch in batches)
        wall = time.monotonic() - began
        if has_ended:
            # The last plan and status come after the last member, and are part of the cost.
            rollguard.await_idle()
        cpu = rollguard.cpu() - cpu_before
        requests, octets = (after - then for after, then in zip(reads(lab), before, strict=True))

        yield [
            f"{size:,}",
            title,
            f"{len(change.held):,}",
            f"{change.refusals:,}",
            f"{requests:,.0f}",
            f"{requests / size:,.1f}",
            f"{octets / size / 1e3:,.1f}",
            f"{cpu:.2f}",
            f"{cpu / size * 1e3:.2f}",
            f"{wall:.1f}" if has_ended else f"{DID_NOT_END}: {len(change.completed):,} complete after {wall:.0f}",
        ]
        early = list(change.out_of_turn(everyone))
        assert not early, f"{title}: {len(early)} of {size} members started out of turn, such as {early[0]}"
        if not has_ended:
            # The next change would start from a half-changed instance, so its figures would mean something else.
            return


def cost_of_check(lab: Lab, size: int, time_limit: float) -> list[str]:
    for name, version in [("old.json", INSTALLED), ("new.json", UPGRADED)]:
        items = [ORDER, *members(size, version)]
        (lab.dir / name).write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    early = sum(stage_of(member) > 0 for member in members(size, UPGRADED))
    # The order is checked too.
    expected = {"checked": size + 1, "updated": size + 1, "held": early, "denied": 0}
    command = [str(lab.binary), "check", "new.json", "--old", "old.json", "--output", "json"]

    def run() -> float:
        before = getrusage(RUSAGE_CHILDREN)
        report = subprocess.check_output(command, cwd=lab.dir, env={"HOME": str(lab.dir)}, timeout=time_limit)
        after = getrusage(RUSAGE_CHILDREN)
        summary = json.loads(report)["summary"]
        assert expected.items() <= summary.items(), f"check counted {summary}, not {expected}"
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    try:
        cpu = median(run() for _ in range(CHECK_RUNS))
    except subprocess.TimeoutExpired:
        return [f"{size:,}", DID_NOT_END, ""]
    return [f"{size:,}", f"{cpu:.3f}", f"{cpu / size * 1e3:.3f}"]


def instance(binary: Path, sizes: list[int], time_limit: float) -> None:
    changes, checks = [], []
    try:
        for size in sizes:
            # Each size has a cluster of its own, so that it pays for no other's members.
            with new_lab(binary) as lab:
                checks.append(cost_of_check(lab, size, time_limit))
                for row in changes_of_version(lab, size, time_limit):
                    changes.append(row)
    finally:
        # A full run is long, so a failure keeps the rows before it.
        head = ["Members", "Change", "Held", "Refused", "Reads", "Reads per member", "KB read per member"]
        table("One instance in five stages", [*head, "CPU s", "CPU ms per member", "Wall s"], changes)
        table("rollguard check of that upgrade", ["Members", "CPU s", "CPU ms per member"], checks)
