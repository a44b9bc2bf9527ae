"""Measures rollguard beside OPA, a ValidatingAdmissionPolicy and a handler that only echoes the uid."""

import argparse
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

import plot
from compare import LEAST_ROUNDS, compare
from fleet import COMPONENTS, fleet
from instance import instance
from lab import RELEASE, Lab, new_lab
from memory import SMALLEST_CLUSTER, memory
from parts import cpu, flood, latency
from reviews import Review, Reviews, capture

# These share one cluster. They run in this order, because the last one fills it.
SHARING_PARTS: dict[str, Callable[[Lab, Reviews, int], dict[str, list[float]] | None]] = {
    "cpu": cpu,
    "latency": latency,
    "flood": flood,
    "fleet": fleet,
}
PARTS = [*SHARING_PARTS, "instance", "memory"]


def sizes(text: str) -> list[int]:
    return [int(size) for size in text.split(",")]


def arguments() -> argparse.Namespace:
    # scripts/bench looks for --against by its whole name.
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__, allow_abbrev=False)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--binary", type=Path, default=RELEASE / "rollguard", help="another build of rollguard")
    parser.add_argument("--against", type=Path, help="cpu: compare with this build of rollguard, not with the peers")
    parser.add_argument("--review", type=Path, action="append", default=[], help="cpu: also this AdmissionReview")
    parser.add_argument("--plot", type=Path, help="cpu: write an SVG chart here")
    parser.add_argument(
        "--members",
        type=sizes,
        default=[100, 200, 2000],
        metavar="N,N",
        help="instance: the sizes of the instance (default: 100,200,2000)",
    )
    parser.add_argument(
        "--time-limit",
        type=float,
        default=600,
        metavar="SECONDS",
        help="instance: how long one change of version or one check may take (default: 600)",
    )
    parser.add_argument(
        "--workloads",
        type=int,
        default=100_000,
        metavar="N",
        help="memory: the size of the large clusters; the small ones have a tenth (default: 100000)",
    )
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"no part is called {', '.join(unknown)}")
    if args.rounds < 2:
        parser.error("quartiles need at least 2 rounds")
    if min(args.members) < len(COMPONENTS):
        parser.error(f"an instance needs at least {len(COMPONENTS)} members, one for each stage")
    if args.time_limit <= 0:
        parser.error("--time-limit must be above 0")
    if args.workloads <= 0 or args.workloads % SMALLEST_CLUSTER:
        parser.error(f"--workloads must be a positive multiple of {SMALLEST_CLUSTER}")
    if args.against and (set(args.parts) - {"cpu"} or args.plot):
        parser.error("--against measures only cpu, and draws no chart")
    if args.against and args.rounds < LEAST_ROUNDS:
        parser.error(f"a 95% interval needs at least {LEAST_ROUNDS} rounds")
    for binary in filter(None, [args.binary, args.against]):
        if not (binary.is_file() and os.access(binary, os.X_OK)):
            parser.error(f"{binary} is not a program")
    return args


def share_a_cluster(args: argparse.Namespace, names: list[str]) -> None:
    own = {str(path): Review(path.name, path.read_bytes(), None) for path in args.review}
    with new_lab(args.binary) as lab:
        lab.start()
        reviews = capture(lab) | own
        if args.against:
            compare(lab, args.against.resolve(), reviews, args.rounds)
            return
        for name in names:
            results = SHARING_PARTS[name](lab, reviews, args.rounds)
            if results and args.plot:
                args.plot.write_text(plot.svg(results))


def main() -> None:
    args = arguments()
    wanted = ["cpu"] if args.against else args.parts or PARTS

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}", flush=True)
    if names := [name for name in SHARING_PARTS if name in wanted]:
        share_a_cluster(args, names)
    if "instance" in wanted:
        instance(args.binary, args.members, args.time_limit)
    if "memory" in wanted:
        memory(args.binary, args.workloads)


if __name__ == "__main__":
    main()
