"""The cases of the part `features` that are about an operator's and an approver's work."""

import json
import time
from collections.abc import Iterator
from functools import partial

from features_scene import SUCCEEDED, Case, Row, Scene
from gateway import CREDENTIAL, ORDER
from mcp_server import FIXED
from wide import NUMBERS, command


def doctor(scene: Scene, size: int) -> Iterator[Row]:
    for number in range(size):
        scene.api("PUT", f"/secrets/OTHER_{number}", {"value": CREDENTIAL})
    # Most of its time is the wait for the next sweep, which on AWS takes up to a minute.
    run = partial(command, scene.root, scene.folder, "doctor", "--wait", "150")
    yield Row("`writ doctor`, which waits for a sweep", r'"ok":\s*true', {"CLI": run}, times=1)


def approvers(scene: Scene, size: int) -> Iterator[Row]:
    policy = {"name": "finance", "matchKind": "action", "approvers": {"groups": ["finance"]}}
    scene.declare(actions=[scene.action()], policies=[policy])
    for number in range(size):
        scene.gateway.client("approver", name=f"person-{number}", groups=["finance", f"g{number}"])
        scene.invoke()
    yield Row("A call that waits for a group", "pending_approval", scene.calls())
    query = "/approvals?canDecide=true"
    yield Row(
        "List mine to decide", "apr_", scene.reads(query, "approvals list --can-decide", query)
    )
    waiting: list[str] = []
    votes = {
        "REST": lambda: scene.api("POST", f"/approvals/{waiting.pop()}/approve"),
        "CLI": lambda: scene.writ(f"approvals approve {waiting.pop()}"),
        "Console": lambda: scene.submit(f"/approvals/{waiting.pop()}", do="approve"),
    }

    def ask() -> None:
        waiting.append(json.loads(scene.invoke())["data"]["approvalId"])

    yield Row("Approve one", r'"status":\s*"approved"|>Approved<', votes, prepare=ask)
    people = scene.reads("/principals", "principals list", "/principals")
    yield Row("List the principals", "person-1", people)
    stop = {
        "REST": lambda: scene.api("POST", "/principals/person-1/suspend"),
        "CLI": lambda: scene.writ("suspend person-1"),
        "Console": lambda: scene.submit("/principals", do="suspend", principal='"person-1"'),
    }
    resume = partial(scene.api, "POST", "/principals/person-1/resume")
    yield Row("Suspend one", r'"suspended":\s*true|1 suspended', stop, prepare=resume)


def guards(scene: Scene, size: int) -> Iterator[Row]:
    names = [f"action_{number}" for number in range(size)]
    policy = {"matchKind": "action", "minAmount": 10_000}
    limit = {"dimension": "calls", "period": "day", "amount": 100}
    scene.declare(
        actions=[scene.action(name, inputSchema=ORDER) for name in names],
        policies=[policy | {"name": f"on {name}", "matchActionName": name} for name in names[::20]],
        limits=[limit | {"name": f"on {name}", "actionName": name} for name in names[::50]],
    )
    ways = scene.reads("/approval-policies", "policies list", "/policies")
    yield Row("List the policies, one for 20 actions", "on action_20", ways)
    ways = scene.reads("/impact-limits", "limits list", "/limits")
    yield Row("List the limits, one for 50", "on action_50", ways)


def changes(scene: Scene, size: int) -> Iterator[Row]:
    def edition() -> dict[str, object]:
        fields = {"description": f"Edition {next(NUMBERS)}.", "inputSchema": ORDER}
        return {"actions": [scene.action(f"action_{n}", **fields) for n in range(size)]}

    def apply(change: dict[str, object]) -> bytes:
        return json.dumps(scene.declare(**change)).encode()

    last, applied = f"action_{size - 1}", r'"status":\s*"applied"'
    first = scene.declare(**edition())["revision"]
    plans = {
        "REST": lambda: scene.api("POST", "/changes", edition() | {"dryRun": True}),
        "CLI": lambda: scene.writ("plan -", edition()),
    }
    yield Row("Plan a change of every action", last, plans, 3)
    applies = {"REST": lambda: apply(edition()), "CLI": lambda: scene.writ("apply -", edition())}
    yield Row("Apply it", applied, applies, 3)
    change = scene.declare(**edition())["id"]
    read = scene.reads(f"/changes/{change}", f"changes get {change}", f"/changes/{change}")
    yield Row("Read it", "action_1", read, 3)
    reverts = {
        "REST": lambda: apply({"revertTo": first}),
        "CLI": lambda: scene.writ(f"revert {first}"),
    }
    yield Row("Revert it", applied, reverts, 3, lambda: apply(edition()))
    scene.root.data("PUT", f"/environments/{scene.name}/protection", {"approvals": 1})
    proposals = {
        "REST": lambda: scene.api("POST", "/changes", edition()),
        "CLI": lambda: scene.writ("apply -", edition()),
    }
    yield Row("Propose it under protection", "pending_approval", proposals, 3)


def history(scene: Scene, size: int) -> Iterator[Row]:
    scene.declare(actions=[scene.action()])
    for _ in range(size):
        scene.invoke()
    change = {"policies": [{"name": "all", "matchKind": "action", "condition": "input.amount > 9"}]}
    replays = {
        "REST": lambda: scene.api("POST", "/changes", change | {"dryRun": True, "replay": "1d"}),
        "CLI": lambda: scene.writ("plan - --replay 1d", change),
    }
    yield Row("Replay past calls under a policy", rf'"changedCount":\s*{size}\b', replays, 3)
    last = partial(scene.api, "GET", f"/actions/invocations?offset={size - 20}")
    yield Row("The last page of those calls, by offset", r'"hasMore":false', {"REST": last})


def erasure(scene: Scene, size: int) -> Iterator[Row]:
    scene.declare(actions=[scene.action()])
    users: list[str] = []

    def call_for_a_new_user() -> None:
        users.append(f"user-{next(NUMBERS)}")
        for _ in range(size):
            scene.invoke(user=users[-1])

    def finished(erasure: dict[str, object]) -> bytes:
        while erasure["status"] == "running":
            erasure = scene.operator.data("GET", f"/erasures/{erasure['id']}?waitSeconds=20")
        return json.dumps(erasure).encode()

    ask = partial(scene.operator.data, "POST", "/erasures")
    ways = {
        "REST": lambda: finished(ask({"endUserId": users.pop()})),
        "CLI": lambda: finished(json.loads(scene.writ(f"erase --end-user {users.pop()}"))),
    }
    yield Row("Erase an end user", rf'"erasedCalls":\s*{size}\b', ways, 3, call_for_a_new_user)


def imports(scene: Scene, size: int) -> Iterator[Row]:
    fields = {f"field{n}": {"type": "string", "description": "A field."} for n in range(30)}
    thing = {"type": "object", "properties": fields}
    body = {"in": "body", "name": "body", "schema": {"$ref": "#/definitions/Thing"}}
    operation = {"parameters": [body], "responses": {}}
    swagger = {
        "swagger": "2.0",
        "info": {"title": "Things", "version": "1"},
        "host": "things.example",
        "paths": {f"/{n}": {"post": operation | {"operationId": f"make{n}"}} for n in range(size)},
        "definitions": {"Thing": thing},
    }
    last = f"make{size - 1}"
    ways = {
        "REST": lambda: scene.api("POST", "/actions/import", {"spec": swagger, "dryRun": True}),
        "CLI": lambda: scene.writ("import - --dry-run --out things", swagger),
    }
    yield Row("Import Swagger 2.0, as a dry run", last, ways, 3)
    tools = [
        {"name": f"make{n}", "description": "Makes.", "inputSchema": thing} for n in range(size)
    ]
    url = scene.publish("mcp", {"jsonrpc": "2.0", "id": 1, "result": FIXED | {"tools": tools}})
    scene.declare(servers=[{"name": "things", "url": url}])
    ways = {
        "REST": lambda: scene.api("POST", "/actions/import", {"server": "things", "dryRun": True}),
        "CLI": lambda: scene.writ("import --mcp things --dry-run"),
    }
    yield Row("Import an MCP server, as a dry run", last, ways, 3)
    read = scene.reads("/servers/things/tools", "servers tools things", "/servers/things")
    yield Row("Compare its tools with the actions", "make1", read, 3)


def deliveries(scene: Scene, size: int) -> Iterator[Row]:
    scene.declare(actions=[scene.action()])
    webhook = {"name": "down", "url": f"{scene.origin}/down", "events": ["invocation.finished"]}
    scene.api("POST", "/webhooks", webhook)
    for _ in range(size):
        scene.invoke()
    listed = "/webhooks/down/deliveries"
    for _ in range(600):
        if scene.api("GET", listed).count(b"invocation.finished") == 20:
            break
        time.sleep(0.1)
    read = scene.reads(listed, "webhooks deliveries down", "/webhooks/down")
    yield Row("List a webhook's failed deliveries", "invocation.finished", read)
    resend = {
        "REST": lambda: scene.api("POST", f"{listed}/resend"),
        "CLI": lambda: scene.writ("webhooks resend-all down"),
        "Console": lambda: scene.submit("/webhooks/down", do="resend-page"),
    }
    yield Row("Send a page again; by CLI, all", "invocation.finished", resend, 3)
    yield Row("A call that it is told of", SUCCEEDED, scene.calls())
    # Otherwise its retries would be timed with whatever comes next.
    scene.api("DELETE", "/webhooks/down")


CASES = [
    Case(approvers, 20, "people and requests"),
    Case(guards, 100, "actions"),
    Case(changes, 30, "actions"),
    Case(history, 100, "calls"),
    Case(erasure, 10, "calls"),
    Case(imports, 50, "operations"),
    Case(deliveries, 20, "events"),
    Case(doctor, 5, "secrets"),
]
