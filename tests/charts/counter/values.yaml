service: default
headless: false
secretType: Opaque
