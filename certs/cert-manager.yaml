# Chart values that have cert-manager issue rollguard's certificate:
#
#   helm install rollguard charts/rollguard -n rollguard-system --create-namespace --wait \
#     --set image.repository=registry.example/rollguard -f certs/cert-manager.yaml
certificates:
  source: cert-manager
  lifetime: 2160h
  # Without issuerRef the chart adds a CA of its own. An issuer of yours must put ca.crt into the Secret.
  issuerRef:
    kind: ClusterIssuer
    name: internal-ca
