"""What the workload controllers and the kubelet write: ReplicaSets, pods and statuses.

A revision is the hash of a pod template, such as `5f7c9d8b64`. An owner must already have its uid.
"""

from lab import Object
from manifests import Labels, resource

REVISION_NUMBER = "deployment.kubernetes.io/revision"


def revision_name(workload: Object, revision: str) -> str:
    return f"{workload['metadata']['name']}-{revision}"


def owned_by(owner: Object, api_version: str, kind: str, name: str, labels: Labels, **fields: object) -> Object:
    body = resource(api_version, kind, name, owner["metadata"]["namespace"], labels, **fields)
    reference = {key: owner[key] for key in ["apiVersion", "kind"]}
    reference |= {key: owner["metadata"][key] for key in ["name", "uid"]}
    body["metadata"]["ownerReferences"] = [{**reference, "controller": True, "blockOwnerDeletion": True}]
    return body


def replica_set(deployment: Object, revision: str, number: int) -> Object:
    spec, own = deployment["spec"], {"pod-template-hash": revision}
    labels = spec["template"]["metadata"]["labels"] | own
    spec = {
        "replicas": spec["replicas"],
        "selector": {"matchLabels": spec["selector"]["matchLabels"] | own},
        "template": {**spec["template"], "metadata": {**spec["template"]["metadata"], "labels": labels}},
    }
    body = owned_by(deployment, "apps/v1", "ReplicaSet", revision_name(deployment, revision), labels, spec=spec)
    body["metadata"]["annotations"] = {REVISION_NUMBER: str(number)}
    return body


def pod(owner: Object, revision: str, ordinal: int) -> Object:
    """Gives a pod of a ReplicaSet or of a StatefulSet."""
    template, prefix = owner["spec"]["template"], f"{owner['metadata']['name']}-"
    name, labels = f"{prefix}{ordinal:05}", template["metadata"]["labels"]
    if owner["kind"] == "StatefulSet":
        name = f"{prefix}{ordinal}"
        labels = labels | {
            "controller-revision-hash": revision_name(owner, revision),
            "statefulset.kubernetes.io/pod-name": name,
            "apps.kubernetes.io/pod-index": str(ordinal),
        }
    body = owned_by(owner, "v1", "Pod", name, labels, spec={**template["spec"], "nodeName": "node-0"})
    body["metadata"]["generateName"] = prefix
    return body


def conditions(since: str, *types: str) -> list[Object]:
    return [{"type": each, "status": "True", "lastTransitionTime": since} for each in types]


def pod_status(body: Object, since: str, ip: str) -> Object:
    up = {"ready": True, "started": True, "restartCount": 0, "state": {"running": {"startedAt": since}}}
    return {
        "phase": "Running",
        "podIP": ip,
        "startTime": since,
        "conditions": conditions(since, "Initialized", "Ready", "ContainersReady", "PodScheduled"),
        "containerStatuses": [
            {"name": each["name"], "image": each["image"], **up} for each in body["spec"]["containers"]
        ],
    }


def ready_replicas(body: Object) -> Object:
    """Gives the status of a ReplicaSet whose pods are all available. A workload's status has these fields too."""
    counts = dict.fromkeys(["replicas", "readyReplicas", "availableReplicas"], body["spec"]["replicas"])
    return {**counts, "observedGeneration": body["metadata"]["generation"]}


def workload_status(workload: Object, running: str, wanted: str, since: str) -> Object:
    """Gives the status of a workload whose template has the revision `wanted`, and whose pods all have `running`."""
    replicas = workload["spec"]["replicas"]
    status = ready_replicas(workload) | {"updatedReplicas": replicas if running == wanted else 0}
    if workload["kind"] == "Deployment":
        return status | {"conditions": conditions(since, "Available", "Progressing")}
    return status | {
        "currentReplicas": replicas,
        "currentRevision": revision_name(workload, running),
        "updateRevision": revision_name(workload, wanted),
    }
