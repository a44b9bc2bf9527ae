# NEVER RUN: actionlint checks this workflow, but GitHub has not run it yet. Remove this note once it has passed there.
name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container:
      image: rust:1.95-bookworm
      # The test nodes make namespaces and control groups.
      options: --privileged --cgroupns=host --init
      # Their containerd keeps its overlays in /tmp, which therefore cannot be an overlay itself.
      volumes: [/tmp]
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
          generate-run-shell: false
      - run: rustup component add clippy rustfmt
      # The checkout belongs to the runner's user, and the container runs as root.
      - run: git config --global --add safe.directory "$PWD"
      - run: .ci/run
