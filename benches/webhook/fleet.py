"""rollguard on a large cluster: 10,000 workloads with a pod each, half of them in 1,000 instances of one order."""

import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from statistics import median

import manifests
from lab import Lab, Object, Rollguard, address, eventually, total
from manifests import resource
from parts import cpu_per_review, ratio, table
from reviews import NAMESPACE, Reviews

NAMESPACES, INSTANCES = 100, 10
COMPONENTS = ["store", "index", "queue", "worker", "gateway"]
COMPLETE = {"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1}
ORDER = resource(
    "rollguard.dev/v1alpha1",
    "ClusterUpgradeOrder",
    "shop",
    spec={
        "selector": {"matchLabels": {"app.kubernetes.io/name": "shop"}},
        "stages": [{"components": [component]} for component in COMPONENTS],
    },
)


def workload_and_pod(namespace: str, application: str, instance: str, component: str) -> tuple[Object, Object]:
    name, selector = f"{instance}-{component}", manifests.identity(application, instance, component)
    labels = {**selector, "app.kubernetes.io/managed-by": "Helm", "helm.sh/chart": f"{application}-1.0.0"}
    container = {"name": component, "image": f"registry.example/{application}/{component}:1.0.0"}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{**container, "env": manifests.variables(8)}]}}
    spec = {"replicas": 1, "selector": {"matchLabels": selector}, "template": template}
    if component in ("store", "queue"):
        kind, owner, revision = "StatefulSet", {"kind": "StatefulSet", "name": name}, "controller-revision-hash"
    else:
        kind, owner, revision = "Deployment", {"kind": "ReplicaSet", "name": f"{name}-5f7c9d8b64"}, "pod-template-hash"
    pod = resource("v1", "Pod", f"{owner['name']}-0", namespace, {**labels, revision: "5f7c9d8b64"})
    pod["metadata"]["ownerReferences"] = [{**owner, "apiVersion": "apps/v1", "uid": name, "controller": True}]
    own = {**labels, "rollguard.dev/ordered": "true"} if application == "shop" else labels
    return resource("apps/v1", kind, name, namespace, own, spec=spec), {**pod, "spec": template["spec"]}


def populate(lab: Lab, number: int) -> None:
    api, namespace = lab.api(), f"team-{number}"
    api.create(manifests.namespace(namespace))
    for application in ["shop", "blog"]:
        for instance in (f"{application}-{n}" for n in range(INSTANCES)):
            api.create(manifests.service(namespace, instance, manifests.identity(application, instance, "gateway")))
            for component in COMPONENTS:
                workload, pod = workload_and_pod(namespace, application, instance, component)
                api.create(workload, pod)
                if application == "shop":
                    api.send("PATCH", address(workload) + "/status", {"status": COMPLETE})


def await_order(lab: Lab, instances: int) -> None:
    def is_ready() -> bool:
        status = json.loads(lab.api().get(address(ORDER))[1]).get("status", {})
        return bool(status.get("instanceCount") == instances and status["conditions"][0]["status"] == "True")

    eventually(f"{instances} complete instances", is_ready)


def cost_of_a_change(lab: Lab, rollguard: Rollguard) -> str:
    """Microseconds of CPU when a member loses or regains its pod's readiness, with the writes that follow."""
    api, changes, before = lab.api(), 200, rollguard.cpu()
    for change in range(changes):
        member, _ = workload_and_pod("team-0", "shop", f"shop-{change % INSTANCES}", "index")
        ready = change // INSTANCES % 2
        api.send("PATCH", address(member) + "/status", {"status": {"readyReplicas": ready, "availableReplicas": ready}})
        time.sleep(0.05)
    return f"{(rollguard.cpu() - before) / changes * 1e6:,.0f} µs"


def relist(lab: Lab, rollguard: Rollguard) -> None:
    """A restarted API server has no history, so a watcher that missed a write must list everything again."""
    rollguard.process.send_signal(signal.SIGSTOP)
    lab.api_server.stop()
    lab.start_api_server()
    lab.api().create(manifests.namespace("missed"))
    lab.api_server.stop()
    lab.start_api_server()
    rollguard.forget_peak()
    rollguard.process.send_signal(signal.SIGCONT)

    def has_listed() -> bool:
        time.sleep(2)
        metrics = lab.api().get("/metrics")[1]
        resources = [f'resource="{plural}"' for plural in ["pods", "deployments", "statefulsets"]]
        pages = [total(metrics, "apiserver_request_total", 'verb="LIST"', each) for each in resources]
        return min(pages) > 10 and all(rollguard.metric("rollguard_cache_synced", each) for each in resources)

    eventually("the relist", has_listed)


def fleet(lab: Lab, reviews: Reviews, rounds: int) -> None:
    lab.api().create(ORDER)
    populate(lab, 0)
    rollguard = Rollguard(lab)
    await_order(lab, INSTANCES)
    rows = [[f"CPU per change of a member, {INSTANCES} instances", cost_of_a_change(lab, rollguard)]]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: populate(lab, number), range(1, NAMESPACES)))
    instances = NAMESPACES * INSTANCES
    await_order(lab, instances)
    rows.append([f"CPU per change of a member, {instances:,} instances", cost_of_a_change(lab, rollguard)])
    rows.append(["Resident, having watched the cluster grow", f"{rollguard.mebibytes('VmRSS'):.1f} MiB"])

    review = replace(reviews["allow"], body=reviews["allow"].body.replace(NAMESPACE.encode(), b"team-0"))
    full, empty = cpu_per_review([rollguard, Rollguard(lab, connected=False)], review, rounds * 2)
    rows.append(["CPU per review", f"{median(full):.0f} µs; against an empty cache {ratio(full, empty)}"])

    relist(lab, rollguard)
    rows.append(["Peak during a relist", f"{rollguard.mebibytes('VmHWM'):.1f} MiB"])
    rollguard.stop()

    began = time.monotonic()
    rollguard = Rollguard(lab)
    rows.append(["Start until ready", f"{time.monotonic() - began:.1f} s, of which CPU {rollguard.cpu():.1f} s"])
    eventually("the lead", lambda: rollguard.metric("rollguard_order_instances") == instances)
    rows.append(["Peak of a start, leading", f"{rollguard.mebibytes('VmHWM'):.1f} MiB"])
    table("10,000 workloads, 10,000 pods, 2,000 Services and 1,000 ordered instances", ["Measure", "Figure"], rows)
