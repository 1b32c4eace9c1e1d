"""What a case of the part `features` is written with: an environment, and a way through each
interface."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from gateway import CREDENTIAL, Client, Gateway, form_token, refund
from load import MCP_HEADERS
from wide import command, order

Way = Callable[[], bytes]
SUCCEEDED = r'"status":\s*"succeeded"'
# The provider answers a POST with a file too, and refuses what is not signed or not multipart.
PROVIDER_SETTINGS = """
    error_page 405 =200 $uri;
    location = /down { return 503; }
    location = /signed {
        if ($http_authorization !~ "^AWS4-HMAC-SHA256 .*Signature=") { return 401; }
        return 200 '{"id":"re_signed"}';
    }
    location = /parts {
        if ($content_type !~ "^multipart/form-data; boundary=") { return 415; }
        return 200 '{"id":"re_parts"}';
    }
    location = /token {
        return 200 '{"access_token":"a-token-$request_id","expires_in":$arg_lasts}';
    }
    location = /account {
        if ($http_authorization !~ "^Bearer a-token-") { return 401; }
        return 200 '{"id":"re_account"}';
    }
"""


@dataclass(frozen=True)
class Row:
    """One piece of work, through each interface that has it. Every reply must match `expected`."""

    name: str
    expected: str
    ways: dict[str, Way]
    times: int = 7
    prepare: Callable[[], object] = lambda: None


class Scene:
    """A new environment with a vaulted key, an operator, an agent and a provider."""

    def __init__(self, deployment: Gateway, name: str, origin: str, folder: Path) -> None:
        self.root = Client(deployment.url, deployment.root_key)
        self.root.data("POST", "/environments", {"name": name})
        self.gateway = Gateway(deployment.url, deployment.root_key, name)
        self.name, self.origin, self.folder = name, origin, folder
        scopes = ["actions:govern", "approvals:decide", "calls:erase"]
        self.operator = self.gateway.client("operator", *scopes, groups=["finance"])
        self.agent = self.gateway.client("agent", "end-users:act")
        self.operator.data("PUT", "/secrets/SHOP", {"value": CREDENTIAL})
        self.token = ""

    def action(self, name: str = "refund", **fields: object) -> dict[str, object]:
        """A governed write that takes any input."""
        return refund(name, self.origin) | {"inputSchema": None} | fields

    def declare(self, **lists: object) -> dict[str, Any]:
        """Make a change, and give it once it is in force."""
        change = self.operator.data("POST", "/changes", lists)
        while change["status"] == "applying":
            change = self.operator.data("GET", f"/changes/{change['id']}?waitSeconds=20")
        if change["status"] != "applied":
            raise SystemExit(f"a change was answered {change['status']}")
        return change

    def publish(self, name: str, content: object) -> str:
        """Have the provider serve this JSON, and give its URL."""
        path = self.folder / "files" / self.name / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(content))
        return f"{self.origin}/files/{self.name}/{name}"

    def invoke(self, action: str = "refund", user: str = "", **more: object) -> bytes:
        headers = self.agent.headers | ({"Writ-End-User": user} if user else {})
        body = json.dumps({"input": order(**more)}).encode()
        return self.agent.exchange("POST", f"/api/v1/actions/{action}/invoke", body, headers)[1]

    def tool(self, name: str, arguments: object, caller: Client | None = None) -> bytes:
        caller = caller or self.agent
        parameters = {"name": name, "arguments": arguments}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": parameters}
        body = json.dumps(message).encode()
        return caller.exchange("POST", "/mcp", body, caller.headers | MCP_HEADERS)[1]

    def calls(self, action: str = "refund", **more: object) -> dict[str, Way]:
        """The agent's ways to make a call, each time with a new order."""

        def cli() -> bytes:
            return command(self.agent, self.folder, "invoke", action, "-", given=order(**more))

        return {
            "REST": lambda: self.invoke(action, "", **more),
            "MCP": lambda: self.tool(action, order(**more)),
            "CLI": cli,
        }

    def api(self, method: str, path: str, body: object = None) -> bytes:
        encoded = None if body is None else json.dumps(body).encode()
        return self.operator.send(method, f"/api/v1{path}", encoded)

    def writ(self, line: str, given: object = None) -> bytes:
        return command(self.operator, self.folder, *line.split(), given=given)

    def page(self, path: str) -> bytes:
        if "Cookie" not in self.operator.headers:
            self.operator.sign_in()
        return self.operator.send("GET", f"/console{path}")

    def submit(self, path: str, **fields: str) -> bytes:
        """Post a form of the console, and give the page that it leads to."""
        if not self.token:
            self.token = form_token(self.page(""))
        form, session = fields | {"csrf": self.token}, self.operator.headers["Cookie"]
        reply, page = self.operator.post_form(f"/console{path}", form, session)
        onward = reply.getheader("Location")
        return self.page(onward.removeprefix("/console")) if onward else page

    def reads(self, path: str, line: str, page: str) -> dict[str, Way]:
        """The operator's ways to read something: a route, a command and a page."""
        return {
            "REST": partial(self.api, "GET", path),
            "CLI": partial(self.writ, line),
            "Console": partial(self.page, page),
        }


@dataclass(frozen=True)
class Case:
    """A feature, which `rows` sets up at a size and then gives the work of."""

    rows: Callable[[Scene, int], Iterator[Row]]
    usual: int
    unit: str
