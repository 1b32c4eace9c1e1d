"""The cases of the part `features` that are about making calls."""

import base64
import json
import os
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from features_scene import SUCCEEDED, Case, Row, Scene
from gateway import Client
from masking import CARD, DETECT
from mcp_server import FIXED
from wide import command, order

TRACED = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
JWT_BEARER = "urn:ietf:params:oauth:grant-type:jwt-bearer"


def lines(count: int) -> list[dict[str, object]]:
    return [{"sku": f"sku-{n}", "note": "Left at Zoë's door", "price": n} for n in range(count)]


def plain(scene: Scene, size: int) -> Iterator[Row]:
    scene.declare(actions=[scene.action()])
    yield Row("A governed write, for comparison", SUCCEEDED, scene.calls(lines=lines(size)), 21)


def traced(scene: Scene, size: int) -> Iterator[Row]:
    scene.declare(actions=[scene.action()])
    # The emulated deployment traces only what its caller asks for.
    scene.agent.headers["traceparent"] = TRACED
    ways = scene.calls(lines=lines(size))
    del ways["CLI"]
    yield Row("The same with traces and metrics", SUCCEEDED, ways, 21)


def lookups(scene: Scene, size: int) -> Iterator[Row]:
    record = scene.publish("order", {"paid": 5000, "lines": lines(size)})
    read = scene.action("get_order", method="GET", urlTemplate=record, impact=None)
    looked_up = {"order": {"action": "get_order", "input": {"id": "{{input.order}}"}}}
    policy = {"name": "paid", "matchKind": "action", "matchActionName": "refund"}
    policy |= {"condition": "input.amount > lookup.order.paid", "effect": "auto_deny"}
    scene.declare(actions=[read, scene.action(lookups=looked_up)], policies=[policy])
    yield Row("A call with a lookup", SUCCEEDED, scene.calls())


def limits(scene: Scene, size: int) -> Iterator[Row]:
    money = {"dimension": "money", "currency": "usd", "amount": 10**12}
    each_user = money | {"name": "users", "period": "total", "scope": "end_user"}
    rolling = money | {"name": "customers", "window": "24h", "per": "input.customer"}
    scene.declare(actions=[scene.action()], limits=[each_user, rolling])
    for number in range(size):
        scene.invoke(user=f"user-{number}", customer=f"customer-{number}")
    calls = scene.calls(customer="customer-7")
    yield Row("A call under a per-user and a rolling limit", SUCCEEDED, calls)
    ways = scene.reads("/impact-limits", "limits list", "/limits")
    ways["MCP"] = partial(scene.tool, "writ_limits", {})
    yield Row("Read those limits", "customers", ways)
    ways = scene.reads(
        "/impact-limits/customers/counts", "limits counts customers", "/limits/customers"
    )
    yield Row("List the rolling limit's counts", "customer-7", ways)


def shadow(scene: Scene, size: int) -> Iterator[Row]:
    trial = {"matchKind": "action", "mode": "shadow", "effect": "auto_deny"}
    trials = [
        trial | {"name": f"trial{n}", "condition": f"input.amount > {n}"} for n in range(size)
    ]
    scene.declare(actions=[scene.action()], policies=trials)
    yield Row("A call under shadow policies", SUCCEEDED, scene.calls())
    query = "?shadowDiffers=true"
    ways = scene.reads(f"/actions/invocations{query}", "log --shadow-differs", f"/calls{query}")
    yield Row("List the calls that they would stop", "inv_", ways)


def rsa_key(folder: Path) -> Path:
    key = folder / "rsa.pem"
    if not key.exists():
        openssl("genrsa", "-out", str(key), "2048")
    return key


def openssl(*arguments: str, given: bytes = b"") -> bytes:
    line = ["openssl", *arguments]
    return subprocess.run(line, input=given, check=True, capture_output=True).stdout


def base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def publish_issuer(scene: Scene) -> str:
    """Have the provider serve an issuer's metadata and its key, and give the issuer's URL."""
    modulus = openssl("rsa", "-in", str(rsa_key(scene.folder)), "-noout", "-modulus").decode()
    public = {"kty": "RSA", "kid": "one", "alg": "RS256", "use": "sig", "e": "AQAB"}
    public["n"] = base64url(bytes.fromhex(modulus.partition("=")[2]))
    keys = scene.publish("keys", {"keys": [public]})
    issuer = keys.removesuffix("/keys")
    scene.publish(".well-known/openid-configuration", {"issuer": issuer, "jwks_uri": keys})
    return issuer


def signed_jwt(folder: Path, claims: object) -> str:
    parts = [{"alg": "RS256", "typ": "JWT", "kid": "one"}, claims]
    text = ".".join(base64url(json.dumps(part).encode()) for part in parts)
    signature = openssl("dgst", "-sha256", "-sign", str(rsa_key(folder)), given=text.encode())
    return f"{text}.{base64url(signature)}"


def sign_on(scene: Scene, size: int) -> Iterator[Row]:
    scene.declare(actions=[scene.action()])
    issuer, groups = publish_issuer(scene), [f"team-{number}" for number in range(size)]
    grants = [{"group": group, "role": "agent", "environment": scene.name} for group in groups]
    terms = {"issuer": issuer, "audience": "writ", "principalClaim": "sub", "groupsClaim": "groups"}
    scene.root.data("PUT", f"/issuers/{scene.name}", terms | {"grants": grants})
    now = int(time.time())
    claims = {"iss": issuer, "aud": "writ", "sub": "job", "iat": now, "exp": now + 3000}
    jwt = signed_jwt(scene.folder, claims | {"groups": groups})
    (scene.folder / "token.jwt").write_text(jwt)
    # The gateway's public URL, which names what a token is for.
    metadata = scene.root.send("GET", "/.well-known/oauth-authorization-server")
    public = Client(json.loads(metadata)["issuer"], "")

    def exchange(resource: str = "api") -> bytes:
        form = {"grant_type": JWT_BEARER, "assertion": jwt, "resource": f"{public.url}/{resource}"}
        return scene.root.post_form("/oauth/token", form)[1]

    def holder(resource: str) -> Client:
        return Client(scene.gateway.url, json.loads(exchange(resource))["access_token"])

    login = partial(command, public, scene.folder, "login", "--jwt", "token.jwt")
    yield Row("Exchange a workload's JWT", '"access_token"|"job"', {"REST": exchange, "CLI": login})
    scene.agent, over_mcp = holder("api"), holder("mcp")
    ways = scene.calls() | {"MCP": lambda: scene.tool("refund", order(), over_mcp)}
    yield Row("A call with its token", SUCCEEDED, ways)


def grants(scene: Scene, size: int) -> Iterator[Row]:
    # A token is renewed in its last minute, so one that lasts a second is fetched for every call.
    kinds = {
        "A call with a `client_credentials` token": ("client_credentials", 3600, "a-secret"),
        "The same, fetching the token": ("client_credentials", 1, "a-secret"),
        "The same by `jwt_bearer`": ("jwt_bearer", 1, rsa_key(scene.folder).read_text()),
    }
    others = [{"id": f"other{number}", "hosts": ["api.example"]} for number in range(size - 3)]
    scene.declare(integrations=others)
    for number, (name, (grant, lasts, secret)) in enumerate(kinds.items()):
        oauth = {"grant": grant, "tokenUrl": f"{scene.origin}/token?lasts={lasts}"}
        oauth |= {"clientId": "writ", "clientSecret": secret}
        scene.api("PUT", f"/integrations/own{number}", {"hosts": ["127.0.0.1"], "oauth": oauth})
        headers = {"Authorization": f"Bearer {{{{connection:own{number}}}}}"}
        url = f"{scene.origin}/account"
        scene.declare(actions=[scene.action(f"own{number}", urlTemplate=url, headers=headers)])
        yield Row(name, "re_account", scene.calls(f"own{number}"))


def bodies(scene: Scene, size: int) -> Iterator[Row]:
    keys = {"accessKeyId": "{{secret:SHOP}}", "secretAccessKey": "{{secret:SHOP}}"}
    auth = {"aws": keys | {"region": "eu-west-1", "service": "s3"}}
    signed = scene.action("signed", urlTemplate=f"{scene.origin}/signed", headers={}, auth=auth)
    parts = scene.action(
        "parts",
        urlTemplate=f"{scene.origin}/parts",
        headers={"Content-Type": "multipart/form-data"},
        bodyTemplate={"order": "{{input.order}}", "file": "{{input.file:file}}"},
    )
    scene.declare(actions=[signed, parts])
    file = base64.b64encode(os.urandom(size * 1024)).decode()
    yield Row("A multipart upload", "re_parts", scene.calls("parts", file=file))
    yield Row("A request signed for AWS", "re_signed", scene.calls("signed", file=file))


def server_results(scene: Scene, size: int) -> Iterator[Row]:
    result = FIXED | {"structuredContent": {"lines": lines(size)}}
    url = scene.publish("mcp", {"jsonrpc": "2.0", "id": 1, "result": result})
    tool = {"name": "refund", "mcp": {"server": "shop", "tool": "refund"}, "governed": True}
    scene.declare(servers=[{"name": "shop", "url": url}], actions=[tool])
    yield Row("A call of an MCP server's tool", f"sku-{size - 1}", scene.calls())


def masks(scene: Scene, size: int) -> Iterator[Row]:
    mask = {"detect": DETECT, "input": ["payees.tax"]}
    gated = scene.action("gated", mask=mask, requiresApproval=True)
    scene.declare(actions=[scene.action(mask=mask), gated])
    payees = [{"tax": f"TX-{n:08}", "note": f"user{n}@example.org, {CARD}"} for n in range(size)]
    yield Row("A call with a masked input", SUCCEEDED, scene.calls(payees=payees))
    approval = json.loads(scene.invoke("gated", payees=payees))["data"]["approvalId"]
    read = scene.reads(
        f"/approvals/{approval}", f"approvals get {approval}", f"/approvals/{approval}"
    )
    yield Row("Read its approval", r"u\*\*\*@example", read)
    reveal = {
        "REST": lambda: scene.api("POST", f"/approvals/{approval}/reveal"),
        "CLI": lambda: scene.writ(f"approvals reveal {approval}"),
        "Console": lambda: scene.submit(f"/approvals/{approval}/reveal"),
    }
    yield Row("Reveal it", CARD, reveal)


TRACES = Case(traced, 20, "lines of input")
CASES = [
    Case(plain, 20, "lines of input"),
    TRACES,
    Case(lookups, 50, "lines of record"),
    Case(limits, 50, "counts"),
    Case(shadow, 5, "policies"),
    Case(sign_on, 20, "groups"),
    Case(grants, 5, "integrations"),
    Case(bodies, 18, "KiB"),
    Case(server_results, 50, "lines of result"),
    Case(masks, 50, "payees"),
]
