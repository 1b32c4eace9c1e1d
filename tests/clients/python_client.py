"""The official Python client, in both kinds of revision, against the Rust test's gateway."""

import asyncio
import json
import os
from typing import Any

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import TextResourceContents

URL = os.environ["WRIT_URL"]


def holding(variable: str) -> httpx2.AsyncClient:
    headers = {"Authorization": f"Bearer {os.environ[variable]}"}
    return httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False)


async def approve(invocation_id: str) -> None:
    async with holding("APPROVER_KEY") as http:
        invocation = await http.get(f"{URL}/api/v1/actions/invocations/{invocation_id}")
        approval = invocation.json()["data"]["approvalId"]
        (await http.post(f"{URL}/api/v1/approvals/{approval}/approve")).raise_for_status()


async def call(client: Client, tool: str, **arguments: object) -> dict[str, Any]:
    result = await client.call_tool(tool, arguments)
    assert isinstance(result.structured_content, dict), result
    return {**result.structured_content, "isError": result.is_error}


async def exercise(client: Client, amount: int) -> None:
    names = [tool.name for tool in (await client.list_tools()).tools]
    assert names == ["writ_status", "writ_limits", "refund", "stock"], names
    assert (await call(client, "stock"))["output"] == {"left": 3}
    refused = await call(client, "refund", amount="all")
    assert refused["isError"] and "Fix amount" in refused["next"], refused

    parked = await call(client, "refund", amount=amount)
    assert parked["status"] == "pending_approval" and not parked["isError"], parked
    await approve(parked["invocationId"])
    outcome = await call(client, "writ_status", invocationId=parked["invocationId"], waitSeconds=20)
    assert (outcome["status"], outcome["output"]) == ("succeeded", {"id": "re_1"}), outcome

    documents = {}
    for resource in (await client.list_resources()).resources:
        [content] = (await client.read_resource(resource.uri)).contents
        assert isinstance(content, TextResourceContents)
        documents[resource.name] = json.loads(content.text)
    assert [action["name"] for action in documents["manifest"]["actions"]] == ["refund", "stock"]
    assert documents["snapshot"]["data"] == {"shop": {"stock": {"left": 3}}}
    assert client.protocol_version in documents["compatibility"]["mcpVersions"]


async def main() -> None:
    for amount, mode, revision in [(1, "legacy", "2025-11-25"), (2, "auto", "2026-07-28")]:
        async with (
            holding("WRIT_KEY") as http,
            Client(streamable_http_client(f"{URL}/mcp", http_client=http), mode=mode) as client,
        ):
            assert client.protocol_version == revision
            await exercise(client, amount)


asyncio.run(main())
