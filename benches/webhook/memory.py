"""rollguard's memory on generated clusters, and the sizing rule that follows from it."""

from pathlib import Path

from generated import WORKLOADS_PER_NAMESPACE, Shape, serving
from lab import Rollguard, eventually, new_lab
from parts import table

# The small clusters are a tenth of the large ones, and need a whole namespace.
SMALLEST_CLUSTER = 10 * WORKLOADS_PER_NAMESPACE
CACHED = ["namespaces", "services", "deployments", "statefulsets", "pods"]
FIELDS = ["VmRSS", "VmHWM"]


def measure(binary: Path, shape: Shape) -> list[float]:
    """The resident and the peak MiB of a replica that leads, has planned every instance and is idle."""
    with serving(shape) as api, new_lab(binary) as lab:
        lab.write_credentials()
        lab.write_kubeconfig(f"http://127.0.0.1:{api.server_port}")
        rollguard = Rollguard(lab)

        def has_planned() -> bool:
            complete = rollguard.metric("rollguard_order_instances", 'phase="Complete"')
            return rollguard.is_running() and complete == shape.instances()

        eventually(f"{shape.instances()} complete instances", lambda: api.unexpected or has_planned())
        api.assert_all_answered()
        rollguard.await_idle()
        figures = [rollguard.mebibytes(field) for field in FIELDS]

        # An object that rollguard could not read would take no memory, and flatter the figures.
        for plural in CACHED:
            cached = rollguard.metric("rollguard_cache_objects", f'resource="{plural}"')
            assert cached == api.count(plural), f"rollguard keeps {cached:.0f} of {api.count(plural)} {plural}"
        api.assert_all_answered()
        assert has_planned(), "rollguard lost the lead"
        return figures


def sizing_rule(shapes: list[Shape], mebibytes: list[float]) -> list[str]:
    """Solves for the four terms. The last two clusters each differ from one of the first two in a single term."""
    small, large, all_members, more_pods = shapes
    of_small, of_large, of_all_members, of_more_pods = (figure * 2**20 for figure in mebibytes)
    member = (of_all_members - of_large) / (all_members.members - large.members)
    pod = (of_more_pods - of_small) / (small.workloads * (more_pods.pods_each - small.pods_each))
    workload = (of_large - of_small - member * (large.members - small.members)) / (large.workloads - small.workloads)
    base = of_small - workload * small.workloads - member * small.members
    return [f"{base / 2**20:.1f} MiB", *(f"{term:,.0f} bytes" for term in [workload, member, pod])]


def memory(binary: Path, workloads: int) -> None:
    tenth = workloads // 10
    shapes = [
        Shape(tenth, members=tenth // 2, pods_each=1),
        Shape(workloads, members=workloads // 2, pods_each=1),
        Shape(workloads, members=workloads, pods_each=1),
        Shape(tenth, members=tenth // 2, pods_each=5),
    ]
    figures = [measure(binary, shape) for shape in shapes]
    rows = [
        [
            f"{shape.workloads:,}",
            f"{shape.members:,}",
            f"{shape.workloads * shape.pods_each:,}",
            *(f"{each:.1f}" for each in pair),
        ]
        for shape, pair in zip(shapes, figures, strict=True)
    ]
    table("Memory of an idle leader", ["Workloads", "Members", "Pods", "Resident MiB", "Peak MiB"], rows)

    terms = ["Base", "Each workload, with one pod and a fifth of a Service", "More for a member", "Each further pod"]
    rules = [sizing_rule(shapes, list(column)) for column in zip(*figures, strict=True)]
    table("Sizing rule", ["Term", "Resident", "Peak"], [list(row) for row in zip(terms, *rules, strict=True)])
