#!/bin/sh
# Plays an operator that is ready only while it leads, as early operator-sdk projects were.
#
#   LOCK         configmap/NAME, held for life, or lease/NAME, renewed and given up on SIGTERM
#   WARM_UP      seconds between taking the lock and reporting ready
#   HEALTH_PORT  a port to serve /operator-sdk-ready on, which is missing until it leads
#   CRASH_AFTER  seconds until it exits with an error, having done nothing
#
# It never takes a Lease from a holder, even an expired one, so a test decides when leadership moves.
# Once /tmp/stuck exists it leaves the Lease alone. With SLOW_TO_RECONNECT, a failed renewal creates that file.
set -u

account=/var/run/secrets/kubernetes.io/serviceaccount
server=https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT
identity=${POD_NAME}_$(cat /proc/sys/kernel/random/uuid)
name=${LOCK#*/}
leases=/apis/coordination.k8s.io/v1/namespaces/$(cat $account/namespace)/leases
config_maps=/api/v1/namespaces/$(cat $account/namespace)/configmaps

# request METHOD PATH [BODY]
request() {
  case $1 in
    PATCH) type=application/json-patch+json ;;
    *) type=application/json ;;
  esac
  curl --noproxy '*' --silent --fail --max-time 10 --cacert $account/ca.crt --request "$1" --data "${3:-}" \
    --header "Authorization: Bearer $(cat $account/token)" --header "Content-Type: $type" "$server$2"
}

# A shell runs its traps only between commands, or while it waits.
pause() {
  sleep "$1" &
  wait $!
}

term() {
  printf '{"holderIdentity": "%s", "leaseDurationSeconds": 15, "renewTime": "%s"}' \
    "$1" "$(date -u +%Y-%m-%dT%H:%M:%S.000000Z)"
}

# pass_lease FROM TO
pass_lease() {
  request PATCH "$leases/$name" '[{"op": "test", "path": "/spec/holderIdentity", "value": "'"$1"'"},
    {"op": "replace", "path": "/spec", "value": '"$(term "$2")"'}]' >/dev/null
}

take_config_map() {
  request POST "$config_maps" '{"metadata": {"name": "'"$name"'", "ownerReferences":
    [{"apiVersion": "v1", "kind": "Pod", "name": "'"$POD_NAME"'", "uid": "'"$POD_UID"'"}]}}' >/dev/null
}

become_ready() { (sleep "${WARM_UP:-0}" && touch /tmp/operator-sdk-ready) & }

trap exit TERM
if [ -n "${CRASH_AFTER:-}" ]; then
  pause "$CRASH_AFTER"
  exit 1
fi

[ -z "${HEALTH_PORT:-}" ] || httpd -p "$HEALTH_PORT" -h /tmp

case $LOCK in
  configmap/*)
    until take_config_map; do pause 2; done
    become_ready
    pause 999999
    ;;
  lease/*)
    trap '[ -e /tmp/stuck ] || pass_lease "$identity" ""; exit' TERM
    request POST "$leases" '{"metadata": {"name": "'"$name"'"}, "spec": '"$(term "")"'}' >/dev/null
    until pass_lease "" "$identity"; do pause 2; done
    become_ready
    while pause 2; do
      [ -e /tmp/stuck ] || pass_lease "$identity" "$identity" || [ -z "${SLOW_TO_RECONNECT:-}" ] || touch /tmp/stuck
    done
    ;;
esac
