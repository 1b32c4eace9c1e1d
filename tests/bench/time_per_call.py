"""What keeps Writ from twice the peer's rate: where the cores' time goes, and what is gained by
leaving out one safeguard after another."""

import os
import resource
import tempfile
import time
from collections import Counter
from pathlib import Path

import processes
from gateway import LocalGateway, refund, writ
from load import Target, alternate, run
from processes import Server
from report import table

CONNECTIONS = 64
PARTS = ["wrk", "The provider", "Serving", "Its kernel work", "The store", "Idle or elsewhere"]


def ticks_used(server: Server) -> Counter[str]:
    """A server's processor time so far, in ticks. Writ's store has a thread of its own."""
    used = Counter[str]()
    tasks = Path(f"/proc/{server.process.pid}/task")
    for stat in [tasks.with_name("stat"), *tasks.glob("*/stat")]:
        try:
            name, _, rest = stat.read_text().rpartition(")")
        except OSError:
            continue
        user, kernel = map(int, rest.split()[11:13])
        if stat.parent == tasks.parent:
            used.update({"Serving": user, "Its kernel work": kernel})
        elif name.endswith("(writ-store"):
            used.update({"Serving": -user, "Its kernel work": -kernel, "The store": user + kernel})
    return used


def microseconds(
    server: Server, target: Target, connections: int, seconds: int, provider: Server
) -> list[float]:
    """What one call takes of all the cores, for each of `PARTS`, and their sum."""

    def reading() -> list[float]:
        own, children = ticks_used(server), resource.getrusage(resource.RUSAGE_CHILDREN)
        ticks = [ticks_used(provider).total(), *(own[part] for part in PARTS[2:5])]
        parts = [children.ru_utime + children.ru_stime]
        parts += [count / os.sysconf("SC_CLK_TCK") for count in ticks]
        whole = time.perf_counter() * (os.cpu_count() or 1)
        return [*parts, whole - sum(parts), whole]

    before, calls = reading(), run(target, connections, seconds, provider).calls
    return [(end - start) / calls * 1e6 for start, end in zip(before, reading(), strict=True)]


def median_microseconds(
    loads: dict[str, tuple[Server, Target]],
    connections: int,
    seconds: int,
    rounds: int,
    provider: Server,
) -> dict[str, list[float]]:
    """Run the loads in turn, and give the run of each that has the median sum."""
    runs: dict[str, list[list[float]]] = {name: [] for name in loads}
    for _ in range(rounds):
        for name, (server, target) in loads.items():
            runs[name].append(microseconds(server, target, connections, seconds, provider))
    return {name: sorted(its, key=lambda row: row[-1])[rounds // 2] for name, its in runs.items()}


def writes_of(gateway: LocalGateway, provider: Server) -> tuple[Target, Target]:
    """A governed write, and one with no impact, which takes from no limit and gets no receipt."""
    gateway.declare_shop(provider.url)
    bare = refund("bare", provider.url) | {"impact": None}
    gateway.client("operator").data("POST", "/actions", bare)
    key = gateway.client("agent").key
    return Target.mcp(gateway.server, "refund", key), Target.mcp(gateway.server, "bare", key)


def measure(folder: Path, seconds: int, rounds: int) -> None:
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm") as memory,
        processes.provider(folder) as provider,
        processes.toolbox(folder, provider.url) as toolbox,
        writ(folder / "data") as on_disk,
        writ(Path(memory) / "data") as in_memory,
    ):
        governed, bare = writes_of(on_disk, provider)
        governed_in_memory, bare_in_memory = writes_of(in_memory, provider)
        read = Target.mcp(on_disk.server, "lookup", on_disk.client("agent").key)
        targets = {
            "Toolbox": Target.mcp(toolbox, "refund"),
            "Writ, a governed write": governed,
            "With no limit and no receipt": bare,
            "With both, on a memory disk": governed_in_memory,
            "With neither, on a memory disk": bare_in_memory,
            "A read: no claim, and no wait for its record": read,
        }
        runs = alternate(targets, CONNECTIONS, seconds, rounds, provider)
        servers = {"Toolbox": toolbox, "Writ, a governed write": on_disk.server}
        writes = {name: (server, targets[name]) for name, server in servers.items()}
        times = median_microseconds(writes, CONNECTIONS, seconds, rounds, provider)
        memory_use = [
            [
                name,
                *(processes.memory_mib(its.process.pid, kind) for kind in ("RssFile", "RssAnon")),
            ]
            for name, its in servers.items()
        ]
        reads = {
            "Toolbox, a read on 1 connection": (toolbox, Target.mcp(toolbox, "lookup")),
            "Writ, a read on 1 connection": (on_disk.server, read),
        }
        times |= median_microseconds(reads, 1, seconds, rounds, provider)

    peer = runs["Toolbox"]
    table(
        ["", "Calls/s", "Over Toolbox", "p99, ms"],
        ([name, its.rate, its.rate / peer.rate, its.p99_ms] for name, its in runs.items()),
    )
    table(["µs a call", *PARTS, "In all"], ([name, *row] for name, row in times.items()))
    table(["Resident MiB", "The program's own file", "Data"], memory_use)
