"""Two well-behaved agents, while everything that can misbehave does so at once."""

import json
import multiprocessing
import os
import statistics
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import hostile
import processes
from gateway import CREDENTIAL, Client, Gateway, LocalGateway, refund, writ
from hostile import Flood, Misbehaving
from report import table

MEMORY_CAP_MIB = 1024
ACTIONS, APPROVED, EVENTS, HALTED = 2_000, 600, 1_000, 10_100
CALL_INTERVAL = 0.02
LARGE = {"order": "@@", "items": [{"a": 0}] * 32_000}
ADDRESSES = {"to": [f"first.last{number}@example.com" for number in range(5_000)]}


def measure(folder: Path, seconds: int, _rounds: int) -> None:
    hung, slow = Misbehaving.at("127.0.0.2", 3600), Misbehaving.at("127.0.0.3", 2)
    wordy = Misbehaving.at("127.0.0.4", 1, json.dumps(["a line\n" * 100] * 1290).encode())
    deaf = Misbehaving.at("127.0.0.5", 3600)
    forked = multiprocessing.get_context("fork")
    servers = forked.Process(target=hostile.serve, args=([hung, slow, wordy, deaf],), daemon=True)
    servers.start()
    # Each failed delivery would be logged as a warning.
    gateway_under_load = writ(folder / "data", log="error")
    with processes.provider(folder) as provider, gateway_under_load as shared, capped(shared):
        other = environment(shared, "other")
        for gateway in (shared, other):
            gateway.declare_shop(provider.url)
        agents = [gateway.client("agent") for gateway in (shared, other)]
        floods = declare_floods(shared, hung.url, slow.url, wordy.url)
        quiet = behave(agents, 2 * seconds)

        leave_waiting_in_a_halt(environment(shared, "halted"), hung.url)
        leave_events(shared, deaf.url)
        approve_many(shared, "hung_write", APPROVED)
        with ProcessPoolExecutor(1, forked, os.nice, (10,)) as pool:
            flooding = pool.submit(hostile.flood, shared.url, floods, 6 * seconds + 10)
            time.sleep(2)
            loaded = behave(agents, 6 * seconds)
            approved_ms = approved_call_ms(other, provider.url)
            operator = shared.client("operator")
            started = time.perf_counter()
            operator.data("POST", "/environment/halt", {})
            halt_ms = (time.perf_counter() - started) * 1000
            answers = flooding.result()
        peak = shared.server.peak_mib()
        servers.kill()
        time.sleep(30)
        afterwards = shared.server.resident_mib()

    places = ["In the same environment", "In another"]
    table(
        ["A well-behaved agent", "Quiet p50, ms", "Quiet p99", "Calls", "p50", "p99", "Longest"],
        [
            [place, *percentiles(calm), f"{len(taken):,}", *percentiles(taken), max(taken)]
            for place, calm, taken in zip(places, quiet, loaded, strict=True)
        ],
    )
    rows = [("A halt, ms", halt_ms), ("Park, approve and send, ms", approved_ms)]
    table(["Meanwhile", ""], [*rows, ("Peak MiB", peak), ("MiB 30 s afterwards", afterwards)])
    table(["Flood", "Answers"], [(name, dict(counts)) for name, counts in answers.items()])


@contextmanager
def capped(gateway: LocalGateway) -> Iterator[None]:
    """Kill the server if it ever holds more than the cap, as a container's limit would."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.1):
            if gateway.server.peak_mib() > MEMORY_CAP_MIB:
                print(f"The server went past {MEMORY_CAP_MIB} MiB.")
                gateway.server.process.kill()
                return

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def environment(gateway: Gateway, name: str) -> Gateway:
    Client(gateway.url, gateway.root_key).data("POST", "/environments", {"name": name})
    return Gateway(gateway.url, gateway.root_key, name)


def declare_floods(gateway: Gateway, hung: str, slow: str, wordy: str) -> list[Flood]:
    operator = gateway.client("operator", "actions:govern")
    for number in range(ACTIONS):
        operator.data("POST", "/actions", refund(f"action_{number}", slow) | {"headers": None})
    secret = {"value": CREDENTIAL + "-too"}
    operator.data("PUT", "/secrets/WORDY", secret)
    public = {"requiredScope": None, "uri": "/api/v1/x/app/keyless", "method": "GET"}
    actions: dict[str, dict[str, object]] = {
        "large": {"urlTemplate": slow, "governed": True},
        "wordy": {"urlTemplate": wordy, "method": "GET", "headers": {"Key": "{{secret:WORDY}}"}},
        "mail": {"urlTemplate": slow},
        "hung": {"urlTemplate": hung, "method": "GET"},
        "keyless": {"urlTemplate": hung, "method": "GET", "metadata": public},
        "hung_write": {"urlTemplate": hung, "requiresApproval": True},
        "denied": {"urlTemplate": slow},
    }
    for name, fields in actions.items():
        operator.data("POST", "/actions", fields | {"name": name})
    only_ours = r"!input.to.all(a, a.matches('^[\\w.+-]{1,64}@example\\.com$'))"
    for name, terms in {"mail": {"condition": only_ours}, "denied": {}}.items():
        policy = {"name": name, "matchKind": "action", "matchActionName": name}
        operator.data("POST", "/approval-policies", policy | terms | {"effect": "auto_deny"})
    waiter = gateway.client("agent", name="waiter")
    parked = waiter.data("POST", "/actions/hung_write/invoke", {"input": LARGE})["id"]

    def calls(name: str, connections: int, path: str, given: object) -> Flood:
        key = gateway.client("agent", name=path.replace("/", "-")).key
        return Flood(name, connections, "POST", f"/actions/{path}", key, {"input": given})

    account = {"integration": "github", "endUser": "user-@@", "token": CREDENTIAL}
    wait = f"/actions/invocations/{parked}?waitSeconds=20"
    return [
        calls("256 KiB of small objects", 300, "large/invoke", LARGE),
        calls("1 MiB replies to redact", 1_000, "wordy/invoke", {}),
        calls("Previews of 5,000 addresses", 4, "mail/previews", ADDRESSES),
        calls("Reads of a hung provider", 4_200, "hung/invoke", {}),
        Flood("The same without a key", 500, "GET", "/x/app/keyless", None),
        calls("Large calls that are denied", 4, "denied/invoke", LARGE),
        calls("Parking without end", 2, "hung_write/invoke", {"order": "@@"}),
        Flood("Waiting on a large parked call", 50, "GET", wait, waiter.key),
        Flood("Users connecting", 1, "POST", "/connections", operator.key, account),
    ]


def approve_many(gateway: Gateway, action: str, count: int) -> None:
    def some(number: int) -> None:
        agent, approver = gateway.client("agent", name=f"many-{number}"), gateway.client("approver")
        for _ in range(count // 20):
            call = agent.data("POST", f"/actions/{action}/invoke", {"input": {}})
            approver.data("POST", f"/approvals/{call['approvalId']}/approve", {})

    with ThreadPoolExecutor(20) as pool:
        list(pool.map(some, range(20)))


def leave_waiting_in_a_halt(gateway: Gateway, hung: str) -> None:
    """Approve calls much faster than a hung provider lets them go, and then halt."""
    operator = gateway.client("operator")
    action = {"name": "stuck", "urlTemplate": hung, "requiresApproval": True, "timeoutSeconds": 20}
    operator.data("POST", "/actions", action)
    approve_many(gateway, "stuck", HALTED)
    operator.data("POST", "/environment/halt", {})


def leave_events(gateway: Gateway, receiver: str) -> None:
    gateway.client("operator").data("POST", "/webhooks", {"name": "deaf", "url": receiver})
    for number in range(EVENTS // 100):
        agent = gateway.client("agent", name=f"asker-{number}")
        for _ in range(100):
            agent.data("POST", "/actions/hung_write/invoke", {"input": {}})


def behave(agents: list[Client], seconds: int) -> list[list[float]]:
    """Have each agent make governed writes, and give their times in ms. All must succeed."""

    def calls(agent: Client) -> list[float]:
        taken, end = [], time.perf_counter() + seconds
        agent.connection.close()
        while (started := time.perf_counter()) < end:
            call = agent.data(
                "POST", "/actions/refund/invoke", {"input": {"order": "1", "amount": 1}}
            )
            taken.append((time.perf_counter() - started) * 1000)
            if call["status"] != "succeeded":
                raise SystemExit(f"a well-behaved call did not succeed: {call}")
            time.sleep(CALL_INTERVAL)
        return taken

    with ThreadPoolExecutor(len(agents)) as pool:
        return list(pool.map(calls, agents))


def approved_call_ms(gateway: Gateway, origin: str) -> float:
    gated = refund("gated", origin) | {"requiresApproval": True}
    gateway.client("operator").data("POST", "/actions", gated)
    agent, approver = gateway.client("agent"), gateway.client("approver")
    started = time.perf_counter()
    call = agent.data("POST", "/actions/gated/invoke", {"input": {"order": "1", "amount": 1}})
    approver.data("POST", f"/approvals/{call['approvalId']}/approve", {})
    if (
        agent.data("GET", f"/actions/invocations/{call['id']}?waitSeconds=20")["status"]
        != "succeeded"
    ):
        raise SystemExit("an approved call to a healthy provider was held up")
    return (time.perf_counter() - started) * 1000


def percentiles(taken: list[float]) -> tuple[float, float]:
    return statistics.median(taken), statistics.quantiles(taken, n=100, method="inclusive")[98]
