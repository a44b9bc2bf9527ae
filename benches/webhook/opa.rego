# The peer: five of rollguard's decisions, as an OPA policy. OPA serves data.system.main at "/".
package system

main := {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}

response := {"uid": input.request.uid, "allowed": false, "status": {"code": 403, "message": denial}} if {
	denial
} else := {
	"uid": input.request.uid,
	"allowed": true,
	"patchType": "JSONPatch",
	"patch": base64.encode(json.marshal(patch)),
} if {
	count(patch) > 0
} else := {"uid": input.request.uid, "allowed": true}

denial := "spec.selector cannot change" if {
	input.request.kind.kind == "StatefulSet"
	input.request.object.spec.selector != input.request.oldObject.spec.selector
} else := "a claim's size cannot change" if {
	input.request.kind.kind == "StatefulSet"
	some i, claim in input.request.object.spec.volumeClaimTemplates
	claim.spec.resources != input.request.oldObject.spec.volumeClaimTemplates[i].spec.resources
}

patch contains {"op": "add", "path": path, "value": labels} if {
	input.request.kind.kind == "StatefulSet"
	some i, claim in input.request.object.spec.volumeClaimTemplates
	labels := input.request.oldObject.spec.volumeClaimTemplates[i].metadata.labels
	claim.metadata.labels != labels
	path := sprintf("/spec/volumeClaimTemplates/%d/metadata/labels", [i])
}

patch contains {"op": "add", "path": "/spec/clusterIP", "value": ip} if {
	input.request.kind.kind == "Service"
	ip := input.request.oldObject.spec.clusterIP
	object.get(input.request.object.spec, "clusterIP", "") == ""
}

patch contains {"op": "add", "path": path, "value": {"tcpSocket": {"port": port}}} if {
	input.request.kind.kind in {"StatefulSet", "Deployment"}
	some i, container in input.request.object.spec.template.spec.containers
	not container.readinessProbe
	port := container.ports[0].containerPort
	path := sprintf("/spec/template/spec/containers/%d/readinessProbe", [i])
}
