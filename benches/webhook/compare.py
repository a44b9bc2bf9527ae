"""CPU per review of two builds of rollguard, measured closely enough to tell a few percent."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from math import comb
from pathlib import Path
from statistics import median

from lab import Lab, Rollguard
from parts import Caller, table
from reviews import Review, Reviews

# A turn lasts a few milliseconds, so the machine's speed barely changes between one build's turn and the other's.
TURNS, BYTES_A_TURN, MOST_CALLS_A_TURN = 30, 200_000, 10
WARM_UP_TURNS = 4
# With fewer, even the least and the greatest ratio do not bound the median with 95% confidence.
LEAST_ROUNDS = 6


@contextmanager
def one_core() -> Iterator[None]:
    """Keeps this process, and those that it starts, on one core. Waking another core costs an erratic amount."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def median_interval(samples: list[float]) -> tuple[float, float]:
    """The sign test's 95% confidence interval of the median, which assumes nothing of the noise's shape."""
    count, ordered = len(samples), sorted(samples)
    cut = max(k for k in range(count) if 40 * sum(comb(count, below) for below in range(k + 1)) <= 2**count)
    return ordered[cut], ordered[-1 - cut]


def take_turns(servers: list[Rollguard], review: Review) -> list[list[float]]:
    """For each server, its microseconds of CPU per review in each turn."""
    calls = max(1, min(MOST_CALLS_A_TURN, BYTES_A_TURN // len(review.body)))
    callers = [Caller(server, review) for server in servers]
    # Strict alternation has each server follow the other every time, so neither finds the caches warmer.
    turns = [[caller.cost(calls) for caller in callers] for _ in range(WARM_UP_TURNS + TURNS)]
    return [list(costs) for costs in zip(*turns[WARM_UP_TURNS:], strict=True)]


def one_round(lab: Lab, binaries: list[Path], reviews: Reviews, step: int) -> dict[str, tuple[float, float, float]]:
    """For each review, both builds' costs and their ratio. With a `step` of -1 the second build goes first."""
    # Where a file and a process lie in memory is worth a few percent, so each round starts new ones of both.
    copies = [shutil.copy(binary, lab.dir / f"build-{place}") for place, binary in enumerate(binaries[::step])]
    servers = [Rollguard(lab, binary=Path(copy)) for copy in copies]
    for server, binary in zip(servers, binaries[::step], strict=True):
        server.name = str(binary)
    results = {}
    for key, review in reviews.items():
        own, other = take_turns(servers, review)[::step]
        results[key] = median(own), median(other), median(a / b for a, b in zip(own, other, strict=True))
    for server in servers:
        server.stop()
        server.program.unlink()
    return results


def compare(lab: Lab, against: Path, reviews: Reviews, rounds: int) -> None:
    with one_core():
        results = [one_round(lab, [lab.binary, against], reviews, (-1) ** number) for number in range(rounds)]
    rows = []
    for key, review in reviews.items():
        own, other, ratios = (list(column) for column in zip(*(result[key] for result in results), strict=True))
        low, high = median_interval(ratios)
        costs = [f"{median(each):,.0f}" for each in (own, other)]
        rows.append([review.title(), *costs, f"{median(ratios):.3f}", f"{low:.3f} to {high:.3f}"])
    head = ["Review", "This", "Other", "This / other", "95% interval"]
    table(f"Server CPU per review, µs: this is {lab.binary}, and the other is {against}", head, rows)
