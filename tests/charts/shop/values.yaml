# Any image with a shell and httpd.
repository: registry.example/shop
version: 1.0.0
# Each has a name, a kind and replicas, and may have its own version and more fields for its spec.
components: []
# A folder on the node. Pods write `journal` there, and files there steer them.
shared: /tmp/shop
