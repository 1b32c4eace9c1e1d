"""Writ as the benchmarks run it: default settings, and every safeguard in use."""

import http.client
import json
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from processes import Server, free_port, serving

ORDER = {
    "type": "object",
    "properties": {
        "order": {"type": "string", "description": "An order's id."},
        "amount": {"type": "integer", "minimum": 1, "description": "In cents."},
    },
    "required": ["order", "amount"],
    "additionalProperties": False,
}
CREDENTIAL = "a-credential-of-an-ordinary-length"


def cookie(reply: http.client.HTTPResponse) -> str:
    return reply.getheader("Set-Cookie", "").partition(";")[0]


def form_token(page: bytes) -> str:
    return str(re.findall(r'name="csrf" value="([^"]+)', page.decode())[0])


class Client:
    """One key, on one connection that stays open."""

    def __init__(self, url: str, key: str) -> None:
        self.url, self.key, self.base = url, key, urlsplit(url).path
        self.connection = http.client.HTTPConnection(urlsplit(url).netloc)
        self.headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        self.used = time.monotonic()

    def exchange(
        self, method: str, path: str, body: bytes | None, headers: dict[str, str], most: int = 299
    ) -> tuple[http.client.HTTPResponse, bytes]:
        """A reply and its content. Its status may be at most `most`."""
        # A server hangs up on a connection that has been idle.
        if time.monotonic() - self.used > 2:
            self.connection.close()
        self.connection.request(method, self.base + path, body, headers)
        reply = self.connection.getresponse()
        content = reply.read()
        self.used = time.monotonic()
        if reply.status > most:
            raise SystemExit(f"{method} {path} answered {reply.status}: {content[:500]!r}")
        return reply, content

    def send(self, method: str, path: str, body: bytes | None = None) -> bytes:
        return self.exchange(method, path, body, self.headers)[1]

    def post_form(
        self, path: str, fields: dict[str, str], cookies: str = ""
    ) -> tuple[http.client.HTTPResponse, bytes]:
        headers = {"Cookie": cookies, "Content-Type": "application/x-www-form-urlencoded"}
        return self.exchange("POST", path, urlencode(fields).encode(), headers, most=303)

    def sign_in(self) -> None:
        """Open a console session with the same key."""
        form, page = self.exchange("GET", "/console/sign-in", None, {})
        fields = {"key": self.key, "csrf": form_token(page), "next": "/console"}
        self.headers["Cookie"] = cookie(self.post_form("/console/sign-in", fields, cookie(form))[0])

    def data(self, method: str, path: str, body: object = None) -> dict[str, Any]:
        encoded = None if body is None else json.dumps(body).encode()
        return dict(json.loads(self.send(method, f"/api/v1{path}", encoded))["data"])


class Gateway:
    """One environment of a local server or of a deployment."""

    def __init__(self, url: str, root_key: str, environment: str = "default") -> None:
        self.url, self.root_key, self.environment = url, root_key, environment

    def client(
        self, role: str, *scopes: str, name: str | None = None, groups: Sequence[str] = ()
    ) -> Client:
        key = {
            "name": name or role,
            "role": role,
            "scopes": scopes,
            "groups": groups,
            "environment": self.environment,
        }
        return Client(self.url, Client(self.url, self.root_key).data("POST", "/keys", key)["key"])

    def declare_shop(self, origin: str) -> None:
        """A write under a limit, the same with a read-back, and a read, with a vaulted key."""
        operator = self.client("operator")
        operator.data("PUT", "/secrets/SHOP", {"value": CREDENTIAL})
        operator.data("POST", "/actions", refund("refund", origin))
        query = "?order={{input.order}}&amount={{input.amount}}"
        read = {"method": "GET", "urlTemplate": f"{origin}/v1/refunds{query}", "impact": None}
        operator.data("POST", "/actions", refund("lookup", origin) | read)
        verify = {"url": origin + "/v1/refunds/{{response.id}}", "status": 200}
        operator.data("POST", "/actions", refund("checked", origin) | {"verify": verify})
        noted = {"inputSchema": ORDER | {"additionalProperties": True}}
        operator.data("POST", "/actions", refund("noted", origin) | noted)
        limit = {"dimension": "money", "currency": "usd", "period": "day", "amount": 10**15}
        operator.data("POST", "/impact-limits", limit | {"name": "daily"})


class LocalGateway(Gateway):
    def __init__(self, server: Server, data: Path) -> None:
        super().__init__(server.url, (data / "root.key").read_text().strip())
        self.server = server


def refund(name: str, origin: str) -> dict[str, object]:
    return {
        "name": name,
        "description": "Refunds part or all of an order to the card that paid for it.",
        "urlTemplate": f"{origin}/v1/refunds",
        "headers": {"Authorization": "Bearer {{secret:SHOP}}"},
        "inputSchema": ORDER,
        "impact": {"dimension": "money", "unit": "usd", "amount": "input.amount", "bound": "exact"},
    }


@contextmanager
def serve(
    store: list[str], keys: dict[str, str] | None = None, log: str = "warn"
) -> Iterator[Server]:
    port = free_port()
    command = [os.environ["WRIT_BINARY"], "serve", *store, "--log", log]
    network = ["--listen", f"127.0.0.1:{port}", "--allow-egress", "127.0.0.0/8"]
    with serving(command + network, port, "/healthz", keys) as server:
        yield server


@contextmanager
def writ(data: Path, log: str = "warn") -> Iterator[LocalGateway]:
    with serve(["--data", str(data)], log=log) as server:
        yield LocalGateway(server, data)
