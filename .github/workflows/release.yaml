# NEVER RUN: actionlint checks this workflow, but GitHub has not run it yet. Remove this note once it has passed there.
#
# It needs the repository variable REGISTRY, such as registry.example/team, and the secrets REGISTRY_USERNAME and
# REGISTRY_PASSWORD. CONTRIBUTING.md has the steps of a release.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

# Naming the shell turns on pipefail.
defaults:
  run:
    shell: bash

env:
  REGISTRY: ${{ vars.REGISTRY }}

jobs:
  check:
    uses: ./.github/workflows/ci.yaml

  build:
    strategy:
      matrix:
        include:
          - {architecture: amd64, runner: ubuntu-24.04}
          - {architecture: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    container: rust:1.95-bookworm
    env:
      ARCHITECTURE: ${{ matrix.architecture }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: scripts/package --image "${REGISTRY:?set the repository variable REGISTRY}/rollguard"
      - name: Check that the binary runs, and that the tag names its version
        run: dist/rollguard-"${GITHUB_REF_NAME#v}"-linux-"$ARCHITECTURE" --version
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: binary-${{ matrix.architecture }}
          path: dist/rollguard-*-linux-${{ matrix.architecture }}
          if-no-files-found: error

  publish:
    needs: [check, build]
    runs-on: ubuntu-24.04
    permissions:
      actions: read
      contents: write
      # cosign signs with this job's identity, so there is no key to keep.
      id-token: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      # The runner's conda installs them.
      - name: Install the tools
        run: |
          scripts/tools install helm4 skopeo cosign
          for tool in helm4 skopeo cosign; do scripts/tools path "$tool"; done >>"$GITHUB_PATH"
          echo "VERSION=${GITHUB_REF_NAME#v}" >>"$GITHUB_ENV"
      - name: Download the binaries
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh run download "$GITHUB_RUN_ID" --pattern 'binary-*' --dir "$RUNNER_TEMP"
      - name: Package both architectures
        run: >-
          scripts/package --image "$REGISTRY/rollguard"
          --binary "$RUNNER_TEMP/binary-amd64/rollguard-$VERSION-linux-amd64"
          --binary "$RUNNER_TEMP/binary-arm64/rollguard-$VERSION-linux-arm64"
      # skopeo, Helm and cosign all read Docker's credentials.
      - name: Log in to the registry
        env:
          USERNAME: ${{ secrets.REGISTRY_USERNAME }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: docker login "${REGISTRY%%/*}" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
      - name: Push and sign the image
        run: |
          skopeo copy --all --preserve-digests --digestfile "$RUNNER_TEMP/digest" \
            "oci-archive:dist/rollguard-$VERSION-image.tar" "docker://$REGISTRY/rollguard:$VERSION"
          cosign sign --yes --recursive "$REGISTRY/rollguard@$(cat "$RUNNER_TEMP/digest")"
      - name: Push and sign the chart
        run: |
          helm push "dist/rollguard-$VERSION.tgz" "oci://$REGISTRY/charts" 2>&1 | tee "$RUNNER_TEMP/pushed"
          cosign sign --yes "$REGISTRY/charts/rollguard@$(sed -n 's/^Digest: //p' "$RUNNER_TEMP/pushed")"
      - name: Sign the checksums
        run: cosign sign-blob --yes --bundle dist/SHA256SUMS.sigstore.json dist/SHA256SUMS
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/*
