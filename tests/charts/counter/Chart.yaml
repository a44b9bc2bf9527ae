apiVersion: v2
name: counter
description: A chart that renders differently in an upgrade than under `helm template`, for the Helm plugin's test
version: 1.0.0
