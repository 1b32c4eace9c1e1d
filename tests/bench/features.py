"""Each feature through each interface that has it, at a usual size and at ten times that."""

import re
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import features_calls
import features_operating
import processes
from features_scene import PROVIDER_SETTINGS, Case, Row, Scene, Way
from gateway import CREDENTIAL, Gateway, LocalGateway, serve, writ
from report import Clock, cell, median_ms, table

CASES = features_calls.CASES + features_operating.CASES
INTERFACES = ["REST", "MCP", "CLI", "Console"]


class Timings:
    """The table's rows as they are measured, and what has failed."""

    def __init__(self, origin: str, folder: Path, clock: Clock) -> None:
        self.origin, self.folder, self.clock = origin, folder, clock
        self.rows: dict[tuple[str, str], dict[str, list[str]]] = {}
        self.failures: list[str] = []

    def run(self, case: Case, deployment: Gateway) -> None:
        for size in (case.usual, 10 * case.usual):
            name = f"{case.rows.__name__}-{size}"
            try:
                for row in case.rows(Scene(deployment, name, self.origin, self.folder), size):
                    for interface, way in row.ways.items():
                        self.cells(row.name, case)[interface].append(self.time(row, way, name))
            except (SystemExit, Exception) as error:
                self.cells(f"Set up {name}", case)["REST"].append(self.fail(name, error))

    def cells(self, name: str, case: Case) -> dict[str, list[str]]:
        return self.rows.setdefault((name, f"{case.usual} {case.unit}"), defaultdict(list))

    def time(self, row: Row, way: Way, scene: str) -> str:
        replies: list[bytes] = []
        try:
            taken = median_ms(lambda: replies.append(way()), row.times, self.clock, row.prepare)
            for reply in map(bytes.decode, replies):
                if not re.search(row.expected, reply) or CREDENTIAL in reply:
                    raise SystemExit(f"a reply without {row.expected}: {reply[:500]!r}")
        except (SystemExit, Exception) as error:
            return self.fail(f"{row.name}, in {scene}", error)
        return cell(taken)

    def fail(self, what: str, error: BaseException) -> str:
        self.failures.append(f"{what}: {error!r}")
        return "failed"

    def print(self) -> None:
        heads = ["Ms at the usual size / at ten times that", "The usual size", *INTERFACES]
        rows = self.rows.items()
        table(heads, ([*row, *(" / ".join(its[way]) for way in INTERFACES)] for row, its in rows))
        for failure in self.failures:
            print(f"- {failure}")


def exercise(deployment: Gateway, folder: Path, clock: Clock) -> None:
    """Run every case on a deployment that exports traces. One that fails is only reported."""
    folder.mkdir()
    with processes.provider(folder, PROVIDER_SETTINGS) as provider:
        timings = Timings(provider.url, folder, clock)
        for case in CASES:
            timings.run(case, deployment)
    timings.print()


def run_monitored(timings: Timings) -> None:
    """Run the cases that need traces and metrics, on a server of their own."""
    data, address = timings.folder / "monitored", f"127.0.0.1:{processes.free_port()}"

    def metrics(scene: Scene, size: int) -> Iterator[Row]:
        names = [f"action_{size}_{number}" for number in range(size)]
        scene.declare(actions=[scene.action(name) for name in names])
        for name in names:
            scene.invoke(name)
        scrape = {"REST": lambda: processes.fetch(f"http://{address}/metrics").encode()}
        yield Row("Scrape the metrics", names[-1], scrape)

    with processes.provider(timings.folder) as collector:
        before = processes.requests_seen(collector)
        options = ["--data", str(data), "--metrics-listen", address]
        with serve(options, {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}) as server:
            for case in (features_calls.TRACES, Case(metrics, 18, "actions")):
                timings.run(case, LocalGateway(server, data))
        # Asking for the count is a request too.
        if processes.requests_seen(collector) == before + 1:
            timings.failures.append("no trace reached the collector")


def measure(folder: Path, _seconds: int, _rounds: int) -> None:
    # Each failed delivery would be logged as a warning.
    quiet = writ(folder / "data", log="error")
    with processes.provider(folder, PROVIDER_SETTINGS) as provider, quiet as plain:
        timings = Timings(provider.url, folder, time.perf_counter)
        for case in CASES:
            if case is features_calls.TRACES:
                run_monitored(timings)
            else:
                timings.run(case, plain)
    timings.print()
    if timings.failures:
        raise SystemExit(f"{len(timings.failures)} of the features' checks failed")
