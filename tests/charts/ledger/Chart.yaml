apiVersion: v2
name: ledger
description: A chart whose upgrades run into immutable fields
version: 1.0.0
