"""Count what one warm, governed call asks of AWS, and price a million of them.

The real function runs against the emulated stack. Loopback servers stand in for Lambda's runtime,
for a provider that takes 200 ms, and for a proxy that notes each request to AWS.
"""

import base64
import contextlib
import json
import math
import os
import queue
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
import uuid
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from cold_start import runtime_at
from gateway import Gateway
from report import table

Item = dict[str, dict[str, str]]

# Dollars a million in us-east-1, and for Lambda's time a million gigabyte-seconds on arm64.
WRITE_UNIT, READ_UNIT, GATEWAY, LAMBDA, GIGABYTE_SECOND = 0.625, 0.125, 1.00, 0.20, 13.3
# The emulator's own time says nothing of DynamoDB's, so a round trip is taken to last 10 ms.
PROVIDER_SECONDS, ROUND_TRIP_SECONDS, GIGABYTES = 0.2, 0.01, 0.25
INDEXES = "dsapu"
SMALL: dict[str, object] = {"order": "ord_20270101_1042", "amount": 1250}
PROSE = (
    "The customer wrote on Tuesday that her parcel arrived nine days late, with one corner crushed "
    "and the glass lid of the casserole broken into several pieces. She sent four photographs, "
    "which show that the packing paper was missing along one side. Our warehouse in Leeds confirms "
    "that a temporary line was running that week, and the carrier has accepted a claim under "
    "reference 88-20417. She would rather not wait for a replacement, because the dish was meant "
    "as a wedding present and she has since bought another locally. I offered store credit with a "
    "bonus of ten percent, but she asked for the money to go back to her card. Policy allows this "
    "within thirty days of delivery, and no return is needed for broken glass. The wooden spoons "
    "and linen towels in the same order were fine, so only the damaged item and its share of "
    "postage are refunded. Please tell quality control about the batch, as this is the third such "
    "report since November, and close the ticket once her bank shows the payment."
)

# By the address of a function's runtime, so that a killed function takes no later one's event.
events: defaultdict[str, queue.Queue[bytes]] = defaultdict(queue.Queue)
answers: queue.Queue[bytes] = queue.Queue()
asked: list[tuple[str, dict[str, Any]]] = []


def post(url: str, body: bytes, headers: dict[str, str]) -> tuple[int, bytes]:
    """The status and body of the reply. A write whose condition fails is answered 400."""
    request = urllib.request.Request(url, body, headers)
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return reply.status, bytes(reply.read())
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read()


class StandIn(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        if not self.path.endswith("/invocation/next"):
            return self.answer(b"{}")
        event = events[self.headers["Host"]].get()
        deadline = str(int(time.time() + 30) * 1000)
        self.answer(event, {"Aws-Request-Id": "1", "Deadline-Ms": deadline})

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if target := self.headers["X-Amz-Target"]:
            asked.append((target, json.loads(body)))
            status, reply = post(os.environ["AWS_ENDPOINT_URL"], body, dict(self.headers))
            return self.answer(reply, status=status)
        if "/runtime/" in self.path:
            answers.put(body)
        else:
            time.sleep(PROVIDER_SECONDS)
        self.answer(b'{"id":"re_1","status":"succeeded"}')

    def answer(self, body: bytes, runtime: dict[str, str] | None = None, status: int = 200) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        for name, value in (runtime or {}).items():
            self.send_header(f"Lambda-Runtime-{name}", value)
        self.end_headers()
        self.wfile.write(body)

    def handle(self) -> None:
        # The function is killed while it waits for an event.
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        """Stay quiet."""


def stand_in() -> str:
    """Start a `StandIn`, and give its address."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), StandIn)
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"127.0.0.1:{server.server_port}"


def of_a_kibibyte(note: str) -> dict[str, object]:
    """An input of 1,024 bytes as JSON, most of which is the start of `note`."""
    room = 1024 - len(json.dumps(SMALL | {"note": ""}, separators=(",", ":")))
    if len(note) < room:
        sys.exit("the note is too short")
    return SMALL | {"note": note[:room]}


def call(runtime: str, action: str, key: str, given: dict[str, object]) -> None:
    path = f"/api/v1/actions/{action}/invoke"
    headers = {"authorization": f"Bearer {key}", "content-type": "application/json"}
    event = {
        "version": "2.0",
        "rawPath": path,
        "headers": headers | {"host": "writ.test", "idempotency-key": str(uuid.uuid4())},
        "requestContext": {"http": {"method": "POST", "path": path}, "timeEpoch": 0},
        "body": json.dumps({"input": given}),
    }
    asked.clear()
    events[runtime].put(json.dumps(event).encode())
    reply = json.loads(answers.get(timeout=60))
    if json.loads(reply["body"]).get("data", {}).get("status") != "succeeded":
        sys.exit(f"the call did not succeed: {reply}")


def size(item: Item) -> int:
    def length(value: dict[str, str]) -> int:
        [(kind, text)] = value.items()
        return len(base64.b64decode(text) if kind == "B" else text.encode())

    return sum(len(name) + length(value) for name, value in item.items())


def write_units() -> int:
    """A put costs its started kibibytes, twice in a transaction, and one for each index entry
    that it adds or removes."""
    units, stored = 0, dict[str, Item]()

    def entries(item: Item) -> set[str]:
        """Only one index has a sort key of its own; the others share the item's."""
        within = (name for name in INDEXES if name + "p" in item)
        return {f"{name}{item[name + 'p']}{item.get(name + 's')}" for name in within}

    for target, request in asked:
        lone = [{"Put": request}] if target.endswith(".PutItem") else []
        for part in request.get("TransactItems", lone):
            item = part["Put"]["Item"] if "Put" in part else part["Update"]["Key"]
            before = stored.get(key := f"{item['p']}{item['s']}", {})
            units += math.ceil(max(size(item), size(before)) / 1024) * (1 if lone else 2)
            units += len(entries(item) ^ entries(before))
            stored[key] = item
    return units


def claim_size() -> int:
    """The bytes of the call's item when it is first written, in a transaction."""
    parts = (part for _, request in asked for part in request.get("TransactItems", []))
    return max(size(part["Put"]["Item"]) for part in parts if "Put" in part)


def counted() -> list[object]:
    trips = sum(target.startswith("DynamoDB") for target, _ in asked)
    reads, writes = sum(target.endswith(".GetItem") for target, _ in asked), write_units()
    seconds = PROVIDER_SECONDS + trips * ROUND_TRIP_SECONDS
    dollars = writes * WRITE_UNIT + reads * READ_UNIT + GATEWAY + LAMBDA
    dollars += seconds * GIGABYTES * GIGABYTE_SECOND
    return [trips, len(asked) - trips, writes, f"${dollars:.2f}"]


def measure(gateway: Gateway, binary: Path, traced: dict[str, str]) -> None:
    """Price each kind of call. The emulated stack exports traces, which a default one does not."""
    gateway.declare_shop(f"http://{stand_in()}")
    key, rows = gateway.client("agent").key, []
    default = traced | {"OTEL_EXPORTER_OTLP_ENDPOINT": ""}
    prose, noise = map(of_a_kibibyte, [PROSE, base64.b64encode(os.urandom(1024)).decode()])
    for name, action, given, variables in [
        ("Governed", "refund", SMALL, default),
        ("With 1 KiB of prose as input", "noted", prose, default),
        ("The same with traces on", "noted", prose, traced),
        ("With 1 KiB of random base64", "noted", noise, default),
        ("With a read-back", "checked", SMALL, default),
    ]:
        runtime = stand_in()
        variables = variables | runtime_at(runtime)
        with subprocess.Popen([binary], env=variables, stdout=subprocess.DEVNULL) as function:
            try:
                for _ in range(10):
                    call(runtime, action, key, given)
                rows.append([name, *counted(), claim_size()])
            finally:
                function.kill()
    heads = ["DynamoDB round trips", "To other services", "Write units", "A million cost"]
    table(["A warm call", *heads, "Bytes first written"], rows)
