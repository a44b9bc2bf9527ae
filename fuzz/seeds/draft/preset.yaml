---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: zookeeper}
spec:
  selector: {matchLabels: {app: pulsar, release: r, component: zookeeper}}
  template:
    metadata: {labels: {app: pulsar, release: r, component: zookeeper}}
    spec: {containers: [{name: m, image: "zoo/pulsar:3.0.1"}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: bookie}
spec:
  selector: {matchLabels: {app: pulsar, release: r, component: bookie}}
  template:
    metadata: {labels: {app: pulsar, release: r, component: bookie}}
    spec: {containers: [{name: m, image: "zoo/pulsar:3.0.1"}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: broker}
spec:
  selector: {matchLabels: {app: pulsar, release: r, component: broker}}
  template:
    metadata: {labels: {app: pulsar, release: r, component: broker}}
    spec: {containers: [{name: m, image: "zoo/pulsar:3.0.1"}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: toolset}
spec:
  selector: {matchLabels: {app: pulsar, release: r, component: toolset}}
  template:
    metadata: {labels: {app: pulsar, release: r, component: toolset}}
    spec: {containers: [{name: m, image: "zoo/pulsar:3.0.1"}]}
