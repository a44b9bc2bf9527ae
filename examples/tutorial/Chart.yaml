apiVersion: v2
name: shop
description: A database and a web server, both played by busybox, for docs/tutorial.md
version: 1.0.0
