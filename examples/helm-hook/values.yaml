# rollguard's image. Required.
image: ""
# The UpgradeOrder, in the release's namespace. Required.
order: ""
# The value of the order's instance label. Default: the release's name.
instance: ""
# Keep it below Helm's own --timeout, so that the Job's log says what was still missing.
timeout: 10m
