# Makes an overlay's `images:` also reach the image that rollguard puts into injected probes.
images:
  - kind: Deployment
    path: spec/template/metadata/annotations/probe-image
