"""A change of the largest size, and a replay of many calls."""

import time
from collections.abc import Callable
from pathlib import Path

import processes
from gateway import Client, refund, writ
from load import Target, run
from report import table

ACTIONS, CALLS = 4_990, 100_000


def measure(folder: Path, _seconds: int, _rounds: int) -> None:
    with processes.provider(folder) as provider, writ(folder / "data") as gateway:
        gateway.declare_shop(provider.url)
        operator = gateway.client("operator", "actions:govern")
        target, made = Target.mcp(gateway.server, "refund", gateway.client("agent").key), 0
        while made < CALLS:
            made += run(target, 64, 1, provider).calls
        rows = [(f"Replay {made:,} calls under a new policy", seconds(lambda: replay(operator)))]
        change = {"actions": [refund(f"action_{n}", provider.url) for n in range(ACTIONS)]}
        plan = change | {"dryRun": True}
        back = {"revertTo": operator.data("POST", "/changes", plan)["revision"]}
        rows += [
            (f"Plan {ACTIONS:,} new actions", seconds(lambda: submit(operator, plan))),
            ("Apply them", seconds(lambda: submit(operator, change))),
            ("Revert that", seconds(lambda: submit(operator, back))),
        ]
    table(["A change", "Seconds"], rows)


def seconds(work: Callable[[], None]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def submit(operator: Client, change: object) -> None:
    status = operator.data("POST", "/changes", change)["status"]
    if status not in ("planned", "applied"):
        raise SystemExit(f"a change was answered {status}")


def replay(operator: Client) -> None:
    """Try a policy that would have parked every call, and read every page."""
    policy = {"name": "large", "matchKind": "action", "condition": "input.amount > 1000"}
    plan = operator.data("POST", "/changes", {"policies": [policy], "dryRun": True, "replay": "7d"})
    page = plan["replay"]
    while cursor := page.get("nextCursor"):
        page = operator.data("GET", f"/changes/{plan['id']}/replay?cursor={cursor}")
    if page["changedCount"] < CALLS:
        raise SystemExit(f"the replay found only {page['changedCount']} of the calls")
