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


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--binary", type=Path, default=RELEASE / "rollguard", help="another build of rollguard")
    parser.add_argument("--review", type=Path, action="append", default=[], help="cpu: also this AdmissionReview")
    parser.add_argument("--plot", type=Path, help="cpu: write an SVG chart here")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"no part is called {', '.join(unknown)}")
    if args.rounds < 2:
        parser.error("quartiles need at least 2 rounds")
    own = {str(path): Review(path.name, path.read_bytes(), None) for path in args.review}

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with tempfile.TemporaryDirectory() as folder, closing(Lab(folder, args.binary.resolve())) as lab:
        print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}", flush=True)
        lab.start()
        reviews = capture(lab) | own
        for name in filter(lambda name: name in (args.parts or PARTS), PARTS):
            results = PARTS[name](lab, reviews, args.rounds)
            if results and args.plot:
                args.plot.write_text(plot.svg(results))


if __name__ == "__main__":
    main()
