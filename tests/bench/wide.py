"""The other features, one request at a time, small and large, through each interface."""

import itertools
import json
import os
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import processes
from gateway import CREDENTIAL, Client, Gateway, refund, writ
from load import MCP_HEADERS
from report import Clock, median_ms, table

NUMBERS = itertools.count()


def measure(folder: Path, _seconds: int, _rounds: int) -> None:
    with writ(folder / "wide") as gateway:
        exercise(gateway, folder, time.perf_counter)
        imports(gateway.client("operator"), time.perf_counter)


def exercise(gateway: Gateway, folder: Path, clock: Clock) -> None:
    with processes.provider(folder) as provider:
        gateway.declare_shop(provider.url)
        operator = gateway.client("operator", "approvals:decide")
        agent = gateway.client("agent")
        agent.headers |= MCP_HEADERS
        declare(operator, provider.url, folder)
        calls(agent, folder, clock)
        others(operator, agent, provider.url, folder, clock)


def declare(operator: Client, origin: str, folder: Path) -> None:
    items = [{"id": n, "name": f'Item "{n}"\n', "link": f"/i?n={n}&a=%20"} for n in range(15_000)]
    (folder / "files").mkdir()
    (folder / "files/large").write_text(json.dumps({"items": items, "key": CREDENTIAL}))
    read: dict[str, object] = {"method": "GET", "impact": None, "inputSchema": None}
    actions: dict[str, dict[str, object]] = {
        "open": {"inputSchema": None},
        "later": {"verify": {"url": origin, "status": 200, "delaySeconds": 1}},
        "gated": {"requiresApproval": True},
        "large": read | {"urlTemplate": f"{origin}/files/large"},
    }
    for number in range(20):
        placed = {"snapshotInclude": True, "snapshotKey": f"part{number}"}
        actions[f"part{number}"] = read | {"metadata": placed}
    for name, fields in actions.items():
        operator.data("POST", "/actions", refund(name, origin) | fields)


def order(**more: object) -> dict[str, object]:
    return {"order": str(next(NUMBERS)), "amount": 1250} | more


def command(client: Client, folder: Path, *arguments: str, given: object = None) -> bytes:
    variables = {"WRIT_URL": client.url, "WRIT_KEY": client.key, "XDG_CONFIG_HOME": str(folder)}
    line = [os.environ["WRIT_BINARY"], "--json", *arguments]
    text = json.dumps(given).encode()
    ended = subprocess.run(line, input=text, env=variables, cwd=folder, capture_output=True)
    if ended.returncode:
        raise SystemExit(f"writ {arguments[0]} failed: {(ended.stderr or ended.stdout)[:500]!r}")
    return ended.stdout


def calls(agent: Client, folder: Path, clock: Clock) -> None:
    def rest(action: str, given: object) -> None:
        body = json.dumps({"input": given}).encode()
        check(agent.send("POST", f"/api/v1/actions/{action}/invoke", body))

    def mcp(action: str, given: object) -> None:
        parameters = {"name": action, "arguments": given}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": parameters}
        check(agent.send("POST", "/mcp", json.dumps(body).encode()))

    def cli(action: str, given: object) -> None:
        command(agent, folder, "invoke", action, "-", given=given)

    def ms(way: Callable[[str, object], None], action: str, more: dict[str, object]) -> float:
        return median_ms(lambda: way(action, order(**more)), clock=clock)

    lines = [{"sku": f"sku-{number}", "note": "Zoë's"} for number in range(6_500)]
    kinds: dict[str, tuple[str, dict[str, object]]] = {
        "A governed write": ("refund", {}),
        "With a read-back": ("checked", {}),
        "With 240 KiB of input": ("open", {"lines": lines}),
        "A read of 1 MB with a secret to redact": ("large", {}),
    }
    rows = [[name, *(ms(way, *kind) for way in (rest, mcp, cli))] for name, kind in kinds.items()]
    table(["One call, ms", "REST", "MCP", "`writ invoke`"], rows)


def check(reply: bytes) -> None:
    if b'"status":"succeeded"' not in reply or CREDENTIAL.encode() in reply:
        raise SystemExit(f"a wrong reply: {reply[:500]!r}")


def others(operator: Client, agent: Client, origin: str, folder: Path, clock: Clock) -> None:
    def park_approve_and_wait() -> None:
        call = agent.data("POST", "/actions/gated/invoke", {"input": order()})
        operator.data("POST", f"/approvals/{call['approvalId']}/approve")
        check(agent.send("GET", f"/api/v1/actions/invocations/{call['id']}?waitSeconds=5"))

    # Leaves a read-back for the worker, so that it too has run.
    agent.data("POST", "/actions/later/invoke", {"input": order()})
    many = [refund(f"planned{number}", origin) for number in range(1000)]
    (folder / "many.json").write_text(json.dumps({"actions": many}))
    command(operator, folder, "apply", "many.json")
    work: dict[str, Callable[[], object]] = {
        "Ask for approval, approve, send and read the result": park_approve_and_wait,
        "The manifest of 1,000 actions": partial(agent.send, "GET", "/api/v1/manifest"),
        "A snapshot of 20 reads": partial(agent.data, "GET", "/snapshot"),
        "`writ plan` on 1,000 unchanged actions": partial(
            command, operator, folder, "plan", "many.json"
        ),
    }
    table(["Other work", "ms"], ([name, median_ms(each, 5, clock)] for name, each in work.items()))


def document(operations: int) -> dict[str, object]:
    """An OpenAPI document whose operations share a schema of thirty fields."""
    fields = {f"field{n}": {"type": "string", "description": "A field."} for n in range(30)}
    schema = {"$ref": "#/components/schemas/Thing"}
    body = {"content": {"application/json": {"schema": schema}}}
    paths = {
        f"/things{n}": {"post": {"operationId": f"make{n}", "requestBody": body, "responses": {}}}
        for n in range(operations)
    }
    components = {"schemas": {"Thing": {"type": "object", "properties": fields}}}
    head = {"openapi": "3.1.0", "info": {"title": "Things", "version": "1"}}
    return head | {
        "servers": [{"url": "https://things.example"}],
        "paths": paths,
        "components": components,
    }


def imports(operator: Client, clock: Clock) -> None:
    def ms(operations: int) -> float:
        body = {"spec": document(operations), "dryRun": True}
        return median_ms(partial(operator.data, "POST", "/actions/import", body), 5, clock)

    table(["An import as a dry run", "ms"], ([f"{n:,} operations", ms(n)] for n in (300, 3000)))
