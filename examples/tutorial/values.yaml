# Both workloads run this image, and its tag stands for the shop's version.
image: busybox
tag: 1.36.1

# More labels for the pods.
podLabels: {}
