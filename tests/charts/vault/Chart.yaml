apiVersion: v2
name: vault
description: A workload that keeps data, with a value for each field that an update cannot change.
version: 1.0.0
