//! The fields that rules read or that have a fixed default, as of Kubernetes 1.34.

use super::shape::Shape::{self, Boolean, Integer, IntegerOrText, List, Map, Quantity, Struct, Text};
use super::shape::{Field, plain, pointer};

const TEXTS: Shape = List(&Text);
const TEXT_MAP: Shape = Map(&Text);

pub(crate) const METADATA: Field = plain(
    "metadata",
    Struct(&[
        plain("name", Text),
        plain("generateName", Text),
        plain("namespace", Text),
        plain("labels", TEXT_MAP),
        plain("annotations", TEXT_MAP),
    ]),
);

pub(crate) const SELECTOR: Field = pointer(
    "selector",
    Struct(&[plain("matchLabels", TEXT_MAP), plain("matchExpressions", List(&Struct(&[plain("values", TEXTS)])))]),
);

const RESOURCES: Field =
    plain("resources", Struct(&[plain("limits", Map(&Quantity)), plain("requests", Map(&Quantity))]));

const HTTP_GET: Field = pointer(
    "httpGet",
    Struct(&[
        plain("host", Text),
        plain("port", IntegerOrText),
        plain("path", Text).or_text("/"),
        plain("scheme", Text).or_text("HTTP"),
    ]),
);

const PROBE: Shape = Struct(&[
    HTTP_GET,
    pointer("exec", Struct(&[plain("command", TEXTS)])),
    pointer("tcpSocket", Struct(&[plain("host", Text), plain("port", IntegerOrText)])),
    pointer("grpc", Struct(&[plain("port", Integer), pointer("service", Text).or_text("")])),
    plain("initialDelaySeconds", Integer),
    plain("timeoutSeconds", Integer).or_integer(1),
    plain("periodSeconds", Integer).or_integer(10),
    plain("successThreshold", Integer).or_integer(1),
    plain("failureThreshold", Integer).or_integer(3),
]);

const FIELD_REF: Field = pointer("fieldRef", Struct(&[plain("apiVersion", Text).or_text("v1")]));

const CONTAINER_PORT: Shape = Struct(&[
    plain("name", Text),
    plain("containerPort", Integer),
    plain("hostPort", Integer),
    plain("protocol", Text).or_text("TCP"),
]);

const VARIABLE: Shape =
    Struct(&[plain("name", Text), plain("value", Text), pointer("valueFrom", Struct(&[FIELD_REF]))]);

const HOOK: Shape = Struct(&[HTTP_GET]);

const CONTAINER: Shape = Struct(&[
    plain("name", Text),
    plain("image", Text),
    plain("imagePullPolicy", Text),
    plain("command", TEXTS),
    plain("args", TEXTS),
    plain("env", List(&VARIABLE)),
    plain("ports", List(&CONTAINER_PORT)),
    RESOURCES,
    plain("volumeMounts", List(&Struct(&[plain("readOnly", Boolean), plain("subPath", Text)]))),
    pointer("readinessProbe", PROBE),
    pointer("livenessProbe", PROBE),
    pointer("startupProbe", PROBE),
    pointer("lifecycle", Struct(&[pointer("postStart", HOOK), pointer("preStop", HOOK)])),
    plain("terminationMessagePath", Text).or_text("/dev/termination-log"),
    plain("terminationMessagePolicy", Text).or_text("File"),
]);

const CLAIM_SPEC: Field = plain(
    "spec",
    Struct(&[
        plain("accessModes", TEXTS),
        SELECTOR,
        RESOURCES,
        plain("volumeName", Text),
        pointer("storageClassName", Text),
        pointer("volumeMode", Text).or_text("Filesystem"),
    ]),
);

const FILE_MODE: Field = pointer("defaultMode", Integer).or_integer(0o644);

const TOKEN: Field = pointer("serviceAccountToken", Struct(&[pointer("expirationSeconds", Integer).or_integer(3600)]));
const DOWNWARD_ITEMS: Field = plain("items", List(&Struct(&[FIELD_REF])));
const DOWNWARD_SOURCE: Field = pointer("downwardAPI", Struct(&[DOWNWARD_ITEMS]));

const VOLUME: Shape = Struct(&[
    plain("name", Text),
    pointer("configMap", Struct(&[FILE_MODE])),
    pointer("secret", Struct(&[FILE_MODE])),
    pointer("projected", Struct(&[FILE_MODE, plain("sources", List(&Struct(&[TOKEN, DOWNWARD_SOURCE])))])),
    pointer("downwardAPI", Struct(&[FILE_MODE, DOWNWARD_ITEMS])),
    pointer("emptyDir", Struct(&[plain("medium", Text), pointer("sizeLimit", Quantity)])),
    pointer("hostPath", Struct(&[pointer("type", Text).or_text("")])),
    pointer("persistentVolumeClaim", Struct(&[plain("claimName", Text), plain("readOnly", Boolean)])),
    pointer("ephemeral", Struct(&[pointer("volumeClaimTemplate", Struct(&[METADATA, CLAIM_SPEC]))])),
]);

const POD_SPEC: Shape = Struct(&[
    plain("containers", List(&CONTAINER)),
    plain("initContainers", List(&CONTAINER)),
    plain("volumes", List(&VOLUME)),
    plain("nodeSelector", TEXT_MAP),
    plain("hostNetwork", Boolean),
    plain("priorityClassName", Text),
    plain("serviceAccount", Text),
    plain("serviceAccountName", Text),
    plain("securityContext", Struct(&[])),
    plain("dnsPolicy", Text).or_text("ClusterFirst"),
    plain("restartPolicy", Text).or_text("Always"),
    plain("schedulerName", Text).or_text("default-scheduler"),
    pointer("terminationGracePeriodSeconds", Integer).or_integer(30),
]);

pub(crate) const TEMPLATE: Field = plain("template", Struct(&[METADATA, plain("spec", POD_SPEC)]));
pub(crate) const REPLICAS: Field = pointer("replicas", Integer).or_integer(1);
pub(crate) const HISTORY: Field = pointer("revisionHistoryLimit", Integer).or_integer(10);
pub(crate) const MAX_UNAVAILABLE: Field = pointer("maxUnavailable", IntegerOrText);

/// The update strategy of a Deployment or a DaemonSet.
pub(crate) const SURGING_STRATEGY: Shape = Struct(&[
    plain("type", Text).or_text("RollingUpdate"),
    pointer("rollingUpdate", Struct(&[MAX_UNAVAILABLE, pointer("maxSurge", IntegerOrText)])),
]);

pub(super) const POD: Shape = Struct(&[METADATA, plain("spec", POD_SPEC)]);

pub(crate) const CLAIM: Shape =
    Struct(&[METADATA, CLAIM_SPEC, plain("status", Struct(&[plain("phase", Text).or_text("Pending")]))]);

const SERVICE_PORT: Shape = Struct(&[
    plain("name", Text),
    plain("port", Integer),
    plain("targetPort", IntegerOrText),
    plain("nodePort", Integer),
    plain("protocol", Text).or_text("TCP"),
]);

const SERVICE_SPEC: Shape = Struct(&[
    plain("type", Text).or_text("ClusterIP"),
    plain("selector", TEXT_MAP),
    plain("ports", List(&SERVICE_PORT)),
    plain("clusterIP", Text),
    plain("clusterIPs", TEXTS),
    plain("ipFamilies", TEXTS),
    pointer("ipFamilyPolicy", Text),
    plain("externalIPs", TEXTS),
    plain("externalName", Text),
    plain("externalTrafficPolicy", Text),
    plain("healthCheckNodePort", Integer),
    plain("loadBalancerIP", Text),
    plain("loadBalancerSourceRanges", TEXTS),
    pointer("loadBalancerClass", Text),
    pointer("allocateLoadBalancerNodePorts", Boolean),
    plain("publishNotReadyAddresses", Boolean),
    plain("sessionAffinity", Text).or_text("None"),
    pointer("sessionAffinityConfig", Struct(&[pointer("clientIP", Struct(&[]))])),
]);

pub(super) const SERVICE: Shape = Struct(&[METADATA, plain("spec", SERVICE_SPEC)]);
