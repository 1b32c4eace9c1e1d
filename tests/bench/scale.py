"""Writ with a great deal stored, and with a great deal in flight."""

import json
from functools import partial
from pathlib import Path

import processes
from gateway import Client, Gateway, refund, writ
from load import MCP_HEADERS, Target, alternate, run
from report import median_ms, table

CALLS, ACTIONS, POLICIES = 1_000_000, 5_000, 100
LISTS = [
    "/actions/invocations?limit=100",
    "/actions/invocations?limit=100&offset=1000",
    "/actions/invocations?status=unknown",
    "/actions/invocations?grade=confirmed",
    "/actions/invocations?principal=nobody",
    "/actions/action_7/invocations",
    "/actions/effects?limit=100",
    "/actions",
    "/manifest",
    "/approvals?status=pending",
    "/approval-policies",
    "/impact-limits",
    "/audit?limit=100",
]


CONSOLE = [
    f"/console{page}"
    for page in ("", "/approvals", "/calls", "/calls?grade=confirmed", "/actions", "/audit")
]


def stored(folder: Path, seconds: int, rounds: int) -> None:
    with processes.provider(folder) as provider:
        with writ(folder / "full") as full, writ(folder / "empty") as empty:
            targets = {}
            for name, gateway in {"full": full, "empty": empty}.items():
                gateway.declare_shop(provider.url)
                targets[name] = Target.mcp(gateway.server, "refund", gateway.client("agent").key)
            declare_many(full.client("operator"), provider.url)
            made = 0
            while made < CALLS:
                made += run(targets["full"], 64, 10, provider).calls
            rates = alternate(targets, 64, seconds, rounds, provider)
            pages = page_times(full)
        with writ(folder / "full") as restarted:
            ready_ms = restarted.server.ready_ms
    full_rate, empty_rate = rates["full"].rate, rates["empty"].rate
    rows: list[tuple[str, float]] = [
        ("Writes/s over MCP", full_rate),
        ("Writes/s of an empty server in the same run", empty_rate),
        ("Percent of the empty rate", full_rate / empty_rate * 100),
        ("From start to ready, ms", ready_ms),
        *((f"`{page}`, ms", taken) for page, taken in pages.items()),
    ]
    table([f"With {CALLS:,} calls, {ACTIONS:,} actions and {POLICIES} policies", ""], rows)


def declare_many(operator: Client, origin: str) -> None:
    for number in range(ACTIONS - 3):
        operator.data("POST", "/actions", refund(f"action_{number}", origin))
    for number in range(POLICIES):
        # One in ten is about every action, so that each measured call evaluates ten conditions.
        matcher = {"matchActionName": f"action_{number}"} if number % 10 else {}
        condition = f"input.amount > {50_000 + number} && agent.id != 'finance'"
        policy = {"name": f"policy {number}", "matchKind": "action", "condition": condition}
        operator.data("POST", "/approval-policies", policy | matcher)


def page_times(gateway: Gateway) -> dict[str, float]:
    reader = gateway.client("operator", "actions:invoke")
    times = {path: median_ms(partial(reader.send, "GET", f"/api/v1{path}")) for path in LISTS}
    reader.headers |= MCP_HEADERS
    listing = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).encode()
    times["tools/list"] = median_ms(partial(reader.send, "POST", "/mcp", listing))
    reader.sign_in()
    return times | {path: median_ms(partial(reader.send, "GET", path)) for path in CONSOLE}


def in_flight(folder: Path, seconds: int, _rounds: int) -> None:
    with writ(folder / "in-flight") as gateway:
        gateway.declare_shop(f"http://127.0.0.1:{processes.slow_provider(1.0)}")
        target = Target.mcp(gateway.server, "refund", gateway.client("agent").key)
        found = run(target, 2000, 2 * seconds, None)
        row = [f"{found.calls:,}", 0, found.p99_ms, gateway.server.peak_mib()]
    table(
        ["Calls, 2,000 at a time, to a provider that takes 1 s", "Failed", "p99, ms", "Peak MiB"],
        [row],
    )
