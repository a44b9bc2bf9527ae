"""The measurements on a nearly empty cluster. Each prints a Markdown table."""

import asyncio
import json
import random
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median, quantiles
from typing import Any

import manifests
from lab import Lab, Rollguard, Server, address, eventually, total, trusting
from reviews import Review, Reviews, outcome

FLOOD, CALLS_EACH = 64, 2


def table(title: str, head: list[str], rows: list[list[str]]) -> None:
    lines = [head, ["---"] * len(head), *rows]
    print(f"\n{title}\n", *("| " + " | ".join(line) + " |" for line in lines), sep="\n", flush=True)


def ratio(tops: list[float], bottoms: list[float], digits: int = 2) -> str:
    """The median of the rounds' own ratios, and their quartiles."""
    low, middle, high = quantiles([top / bottom for top, bottom in zip(tops, bottoms, strict=True)], n=4)
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


class Caller:
    """Sends one review to one server again and again, having checked the answer."""

    def __init__(self, server: Server, review: Review) -> None:
        self.server, self.connection = server, server.connect()
        self.request = self.connection.encode("POST", server.path, review.body)
        got = outcome(self.connection.exchange(self.request)[1])
        assert server.name == "uid echo" or review.outcome in (None, got), f"{server.name}: {review.name}: {got}"

    def cost(self, calls: int) -> float:
        """The server's microseconds of CPU per call."""
        before = self.server.cpu()
        for _ in range(calls):
            assert self.connection.exchange(self.request)[0] == 200
        return (self.server.cpu() - before) / calls * 1e6


def cpu_per_review(servers: Sequence[Server], review: Review, rounds: int) -> list[list[float]]:
    """For each server, its microseconds of CPU per review in each round. They take turns, so noise hits all."""
    count = 5 if len(review.body) > 1e6 else 300
    callers: list[tuple[Caller, list[float]]] = [(Caller(server, review), []) for server in servers]
    for turn in range(rounds + 1):
        first = turn % len(callers)
        for caller, samples in callers[first:] + callers[:first]:
            samples.append(caller.cost(count))
    # The first round warms up.
    return [samples[1:] for _, samples in callers]


def cpu(lab: Lab, reviews: Reviews, rounds: int) -> dict[str, list[float]]:
    servers = [lab.limit(), Rollguard(lab), lab.opa()]
    results = {review.title(): cpu_per_review(servers, review, rounds) for review in reviews.values()}
    rows = [
        [title, *(f"{median(each):,.0f}" for each in (limit, own, opa)), ratio(own, limit), ratio(opa, own, 1)]
        for title, (limit, own, opa) in results.items()
    ]
    head = ["Review", "uid echo", "rollguard", "OPA", "rollguard / echo", "OPA / rollguard"]
    table("Server CPU per review, µs", head, rows)
    for server in servers:
        server.stop()
    return {title: [median(each) for each in samples] for title, samples in results.items()}


def latency(lab: Lab, _reviews: Reviews, rounds: int) -> None:
    api = lab.api()
    webhooks = {"echo": lab.limit(), "rollguard": Rollguard(lab), "opa": lab.opa()}
    registrations = manifests.admission_policy("policy")
    registrations += [manifests.registration(name, s.port, s.path, lab.ca_bundle) for name, s in webhooks.items()]
    titles = {"bare": "None", "policy": "ValidatingAdmissionPolicy", **{k: s.name for k, s in webhooks.items()}}
    api.create(*map(manifests.namespace, titles), *map(manifests.stateful_set, titles), *registrations)

    def write(namespace: str, status: int = 200, **changes: Any) -> float:
        body = manifests.stateful_set(namespace, **changes)
        request = api.encode("PUT", address(body), json.dumps(body).encode())
        start = time.perf_counter()
        got, answer = api.exchange(request)
        assert got == status, answer[:600]
        return (time.perf_counter() - start) * 1e3

    def all_are_called() -> bool:
        for namespace in titles:
            write(namespace)
        metrics = api.get("/metrics")[1]
        calls = [total(metrics, "apiserver_admission_webhook_request_total", f'"{name}.') for name in webhooks]
        unprobed = manifests.stateful_set("policy")
        del unprobed["spec"]["template"]["spec"]["containers"][0]["readinessProbe"]
        return all(calls) and b"ValidatingAdmissionPolicy" in api.send("PUT", address(unprobed), unprobed, (200, 422))

    eventually("the registrations", all_are_called, patience=30)
    cases: list[tuple[str, str, dict[str, Any]]] = [(name, "allow", {}) for name in titles]
    for name in ["rollguard", "opa"]:
        cases += [(name, "repair", {"chart": "2.0.0"}), (name, "deny", {"size": "60Gi", "status": 403})]
    times: dict[tuple[str, str], list[float]] = {(name, path): [] for name, path, _ in cases}
    order = random.Random(0)
    for turn in range(rounds * 40):
        for index, (name, path, changes) in enumerate(order.sample(cases, len(cases))):
            times[name, path].append(write(name, version=f"2.{turn}.{index}", **changes))

    bare = times["bare", "allow"]
    rows = [
        [titles[name], path, f"{median(each):.2f}", f"{median(a - b for a, b in zip(each, bare, strict=True)):+.2f}"]
        for (name, path), each in times.items()
    ]
    table("A StatefulSet update through the API server, median ms", ["Admission", "Path", "Latency", "Added"], rows)
    for body in registrations:
        api.send("DELETE", address(body), {})
    for server in webhooks.values():
        server.stop()


def call_at_once(port: int, ca_file: Path, request: bytes) -> list[str]:
    """The outcomes of FLOOD callers. They share one thread, so that the server gets its share of the cores."""

    async def call(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> list[str]:
        outcomes = []
        for _ in range(CALLS_EACH):
            writer.write(request)
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            outcomes.append(outcome(await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))))
        return outcomes

    async def call_all() -> list[str]:
        streams = [await asyncio.open_connection("127.0.0.1", port, ssl=trusting(ca_file)) for _ in range(FLOOD)]
        return [each for outcomes in await asyncio.gather(*(call(*stream) for stream in streams)) for each in outcomes]

    return asyncio.run(call_all())


def flood(lab: Lab, reviews: Reviews, _rounds: int) -> None:
    rows = []
    for server in [Rollguard(lab), lab.opa()]:
        idle, beside = server.mebibytes("VmRSS"), server.connect()
        large, small = (beside.encode("POST", server.path, reviews[name].body) for name in ["large", "allow"])
        began, waits = time.perf_counter(), []
        with ProcessPoolExecutor(1) as pool:
            calls = pool.submit(call_at_once, server.port, lab.dir / "ca.crt", large)
            while not calls.done():
                sent = time.perf_counter()
                assert outcome(beside.exchange(small)[1]) == "allow"
                waits.append((time.perf_counter() - sent) * 1e3)
                time.sleep(0.005)
        took, answers = time.perf_counter() - began, calls.result()
        memory = [f"{idle:.1f}", f"{server.mebibytes('VmHWM'):,.0f}"]
        answered = f"{answers.count('allow')} of {len(answers)} in {took:.1f} s"
        rows.append([server.name, *memory, answered, f"{median(waits):,.1f}", f"{max(waits):,.0f}"])
        server.stop()
    head = ["Server", "Idle MiB", "Peak MiB", "Answered", "Small reviews beside them, median ms", "Slowest ms"]
    table(f"{FLOOD} callers at once, {CALLS_EACH} calls each: {reviews['large'].title()}", head, rows)
