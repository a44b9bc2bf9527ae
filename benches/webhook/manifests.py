"""The objects that the benchmark writes."""

from lab import WEBHOOK_SERVICE, Object

Labels = dict[str, str]


def resource(
    api_version: str, kind: str, name: str, namespace: str | None = None, labels: Labels | None = None, **fields: object
) -> Object:
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def namespace(name: str) -> Object:
    return resource("v1", "Namespace", name)


def identity(application: str, instance: str, component: str) -> Labels:
    parts = {"name": application, "instance": instance, "component": component}
    return {f"app.kubernetes.io/{key}": value for key, value in parts.items()}


def variables(count: int) -> list[Object]:
    return [{"name": f"ARCHIVE_SETTING_{n:05}", "value": f"value-{n}"} for n in range(count)]


def stateful_set(
    namespace: str,
    name: str = "archive",
    version: str = "1.0.0",
    chart: str = "1.0.0",
    size: str = "30Gi",
    settings: int = 19,
) -> Object:
    """A database as charts ship one. An update's review, with both objects and managedFields, is 18 KB."""
    selector = identity("archive", name, "store")
    labels = {**selector, "app.kubernetes.io/managed-by": "Helm", "helm.sh/chart": f"archive-{chart}"}
    image = f"registry.example/archive/store:{version}"
    confined = {"capabilities": {"drop": ["ALL"]}, "runAsNonRoot": True, "runAsUser": 1000}
    mounts = [{"name": "data", "mountPath": "/var/lib/archive"}, {"name": "config", "mountPath": "/etc/archive"}]
    script = """set -eu
# A node that is still replaying its journal answers, but must get no traffic.
state=$(curl --silent --fail --max-time 4 "http://127.0.0.1:7400/node/state")
case "$state" in
  serving | draining) exit 0 ;;
  *) echo "the node is $state" >&2; exit 1 ;;
esac
"""
    store = {
        "name": "store",
        "image": image,
        "securityContext": confined,
        "volumeMounts": mounts,
        "args": ["serve", "--config=/etc/archive/store.toml", f"--peers={name}-headless:7401"],
        "ports": [{"name": "http", "containerPort": 7400}, {"name": "peers", "containerPort": 7401}],
        "env": [{"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}, *variables(settings)],
        "resources": {"limits": {"cpu": "2", "memory": "4Gi"}, "requests": {"cpu": "1", "memory": "4Gi"}},
        "readinessProbe": {"exec": {"command": ["sh", "-c", script]}, "timeoutSeconds": 5},
        "livenessProbe": {"httpGet": {"path": "/alive", "port": "http"}, "initialDelaySeconds": 30},
    }
    apart = {"labelSelector": {"matchLabels": selector}, "topologyKey": "kubernetes.io/hostname"}
    pod = {
        "containers": [store],
        "initContainers": [{"name": "prepare", "image": image, "args": ["prepare"], "securityContext": confined}],
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}},
        "securityContext": {"fsGroup": 1000},
        "volumes": [{"name": "config", "configMap": {"name": name}}],
    }
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    spec = {
        "replicas": 3,
        "serviceName": f"{name}-headless",
        "selector": {"matchLabels": selector},
        "template": {"metadata": {"labels": labels}, "spec": pod},
        "volumeClaimTemplates": [{"metadata": {"name": "data", "labels": labels}, "spec": claim}],
    }
    return resource("apps/v1", "StatefulSet", name, namespace, labels, spec=spec)


def service(namespace: str, name: str, selector: Labels) -> Object:
    ports = [{"name": "http", "port": 7400}, {"name": "peers", "port": 7401}]
    return resource("v1", "Service", name, namespace, selector, spec={"selector": selector, "ports": ports})


def webhook_service() -> Object:
    """Endpoints cannot hold a loopback address, but an ExternalName can."""
    spec = {"type": "ExternalName", "externalName": "127.0.0.1"}
    return resource("v1", "Service", WEBHOOK_SERVICE, "default", spec=spec)


WRITES = {
    "apiGroups": ["", "apps"],
    "apiVersions": ["v1"],
    "operations": ["UPDATE"],
    "resources": ["services", "statefulsets"],
}
ADMISSION = "admissionregistration.k8s.io/v1"


def only(namespace: str) -> Object:
    return {"matchLabels": {"kubernetes.io/metadata.name": namespace}}


def registration(namespace: str, port: int, path: str, ca_bundle: str) -> Object:
    target = {"namespace": "default", "name": WEBHOOK_SERVICE, "port": port, "path": path}
    webhook = {
        "name": f"{namespace}.bench.example",
        "clientConfig": {"service": target, "caBundle": ca_bundle},
        "rules": [WRITES],
        "namespaceSelector": only(namespace),
        "failurePolicy": "Fail",
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
        "timeoutSeconds": 30,
    }
    return resource(ADMISSION, "MutatingWebhookConfiguration", namespace, webhooks=[webhook])


def chart_registrations(port: int, ca_bundle: str) -> list[Object]:
    """The webhooks that charts/rollguard/templates/webhooks.yaml registers for workloads and Services."""

    def webhook(name: str, path: str, **fields: object) -> Object:
        target = {"namespace": "default", "name": WEBHOOK_SERVICE, "port": port, "path": path}
        return {
            "name": f"{name}.rollguard.dev",
            "clientConfig": {"service": target, "caBundle": ca_bundle},
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
            "timeoutSeconds": 5,
            **fields,
        }

    version_of = """[{}.spec.template].map(t,
        t.spec.containers.map(c, has(c.image) ? c.image : '')
        + (has(t.spec.initContainers) ? t.spec.initContainers.map(c, has(c.image) ? c.image : '') : [])
        + (has(t.metadata.annotations) ? ['rollguard.dev/version', 'kubectl.kubernetes.io/default-container']
          .map(key, key in t.metadata.annotations ? t.metadata.annotations[key] : '') : ['', '']))""".format
    conditions = {
        "version-changes-or-is-held": f"""[object, oldObject].exists(o,
            has(o.metadata.annotations) && 'rollguard.dev/held' in o.metadata.annotations)
            || {version_of("object")} != {version_of("oldObject")}""",
        "not-a-forced-release": """!(has(object.metadata.annotations)
            && 'rollguard.dev/release' in object.metadata.annotations
            && object.metadata.annotations['rollguard.dev/release']
                == 'force:' + oldObject.metadata.resourceVersion)""",
        "not-being-deleted": "!has(oldObject.metadata.deletionTimestamp)",
    }
    services = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["services"]}
    workloads = {"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments", "statefulsets"]}
    mutating = webhook(
        "mutate",
        "/mutate",
        failurePolicy="Ignore",
        rules=[{**rule, "operations": ["CREATE", "UPDATE"]} for rule in [services, workloads]],
    )
    validating = webhook(
        "workloads",
        "/validate",
        failurePolicy="Fail",
        rules=[{**workloads, "operations": ["UPDATE"]}],
        objectSelector={"matchLabels": {"rollguard.dev/ordered": "true"}},
        matchConditions=[{"name": name, "expression": text} for name, text in conditions.items()],
    )
    return [
        resource(ADMISSION, "MutatingWebhookConfiguration", "rollguard", webhooks=[mutating]),
        resource(ADMISSION, "ValidatingWebhookConfiguration", "rollguard", webhooks=[validating]),
    ]


def admission_policy(namespace: str) -> list[Object]:
    """The checks of opa.rego in CEL. A validating policy can deny, and cannot repair."""
    claims = "{0}.spec.volumeClaimTemplates.map(claim, claim.{1})".format
    checks = [
        "object.spec.selector == oldObject.spec.selector",
        *(f"{claims('object', part)} == {claims('oldObject', part)}" for part in ["spec.resources", "metadata.labels"]),
        "object.spec.template.spec.containers.all(container, has(container.readinessProbe))",
    ]
    policy = {
        "matchConstraints": {"resourceRules": [WRITES], "namespaceSelector": only(namespace)},
        "validations": [{"expression": check} for check in checks],
    }
    binding = {"policyName": namespace, "validationActions": ["Deny"]}
    return [
        resource(ADMISSION, "ValidatingAdmissionPolicy", namespace, spec=policy),
        resource(ADMISSION, "ValidatingAdmissionPolicyBinding", namespace, spec=binding),
    ]
