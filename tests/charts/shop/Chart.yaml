apiVersion: v2
name: shop
description: Components that know nothing of rollguard, and whose pods keep a journal
version: 1.0.0
