apiVersion: v2
name: wait-for-order
description: Makes a Helm upgrade or rollback last until its UpgradeOrder has finished
version: 0.1.0
