apiVersion: v2
name: rollguard
description: An admission webhook that makes changes to Services, Deployments and StatefulSets safe
type: application
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.20.0-0"
keywords: [admission, webhook, upgrade]
