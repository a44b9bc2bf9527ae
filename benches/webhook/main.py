"""Measures rollguard beside OPA, a ValidatingAdmissionPolicy and a handler that only echoes the uid."""

import argparse
import os
import signal
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import plot
from compare import LEAST_ROUNDS, compare
from fleet import fleet
from lab import RELEASE, Lab
from parts import cpu, flood, latency
from reviews import Review, Reviews, capture

# In the order in which they run: the last one fills the cluster.
PARTS: dict[str, Callable[[Lab, Reviews, int], dict[str, list[float]] | None]] = {
    "cpu": cpu,
    "latency": latency,
    "flood": flood,
    "fleet": fleet,
}


def arguments() -> argparse.Namespace:
    # scripts/bench looks for --against by its whole name.
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__, allow_abbrev=False)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--binary", type=Path, default=RELEASE / "rollguard", help="another build of rollguard")
    parser.add_argument("--against", type=Path, help="cpu: compare with this build of rollguard, not with the peers")
    parser.add_argument("--review", type=Path, action="append", default=[], help="cpu: also this AdmissionReview")
    parser.add_argument("--plot", type=Path, help="cpu: write an SVG chart here")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"no part is called {', '.join(unknown)}")
    if args.rounds < 2:
        parser.error("quartiles need at least 2 rounds")
    if args.against and (set(args.parts) - {"cpu"} or args.plot):
        parser.error("--against measures only cpu, and draws no chart")
    if args.against and args.rounds < LEAST_ROUNDS:
        parser.error(f"a 95% interval needs at least {LEAST_ROUNDS} rounds")
    for binary in filter(None, [args.binary, args.against]):
        if not (binary.is_file() and os.access(binary, os.X_OK)):
            parser.error(f"{binary} is not a program")
    return args


def main() -> None:
    args = arguments()
    own = {str(path): Review(path.name, path.read_bytes(), None) for path in args.review}

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with tempfile.TemporaryDirectory() as folder, closing(Lab(folder, args.binary.resolve())) as lab:
        print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}", flush=True)
        lab.start()
        reviews = capture(lab) | own
        if args.against:
            compare(lab, args.against.resolve(), reviews, args.rounds)
            return
        for name in filter(lambda name: name in (args.parts or PARTS), PARTS):
            results = PARTS[name](lab, reviews, args.rounds)
            if results and args.plot:
                args.plot.write_text(plot.svg(results))


if __name__ == "__main__":
    main()
