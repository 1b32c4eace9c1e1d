// Both lines of the official TypeScript client. Each holds every result against the output schema.

import assert from "node:assert/strict";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { Client as FirstClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as FirstTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

import { approve, authorization, endpoint } from "./gateway.ts";

interface Envelope {
  invocationId: string;
  status: string;
  output: unknown;
  next: string;
}

const info = { name: "writ-tests", version: "1" };
const options = { requestInit: { headers: authorization } };
const selfContained = { versionNegotiation: { mode: "auto" } } as const;

function envelope(result: object, isError = false): Envelope {
  assert("structuredContent" in result && "isError" in result);
  assert.equal(result.isError, isError, JSON.stringify(result));
  return result.structuredContent as Envelope;
}

async function exercise(client: Client | FirstClient, amount: number): Promise<void> {
  const call = (name: string, input: Record<string, unknown>): Promise<object> =>
    client.callTool({ name, arguments: input });
  const { tools } = await client.listTools();
  assert.deepEqual(
    tools.map((tool) => tool.name),
    ["writ_status", "writ_limits", "refund", "stock"],
  );
  assert.deepEqual(envelope(await call("stock", {})).output, { left: 3 });
  assert.match(envelope(await call("refund", { amount: "all" }), true).next, /Fix amount/);

  const { invocationId, status } = envelope(await call("refund", { amount }));
  assert.equal(status, "pending_approval");
  await approve(invocationId);
  const outcome = envelope(await call("writ_status", { invocationId, waitSeconds: 20 }));
  assert.deepEqual([outcome.status, outcome.output], ["succeeded", { id: "re_1" }]);

  const documents = [];
  for (const { uri } of (await client.listResources()).resources) {
    const [content] = (await client.readResource({ uri })).contents;
    assert("text" in content);
    documents.push(JSON.parse(content.text));
  }
  const [manifest, snapshot, compatibility] = documents;
  assert.deepEqual(snapshot.data, { shop: { stock: { left: 3 } } });
  assert.equal(compatibility.actions[1].snapshotKey, "shop.stock");

  const stages: number[] = [];
  const watching = { onprogress: (stage: { progress: number }) => stages.push(stage.progress) };
  await (client instanceof Client
    ? client.callTool({ name: "stock" }, watching)
    : client.callTool({ name: "stock" }, undefined, watching));
  assert.deepEqual(stages, manifest.actions[1].supportsProgress ? [1, 2] : []);
  await client.close();
}

async function followTask(amount: number): Promise<void> {
  const tasks = new TasksClientExtension();
  const client = new Client(info, { ...selfContained, extensions: [tasks] });
  await client.connect(new StreamableHTTPClientTransport(endpoint, options));
  await client.listTools();
  const started = await tasks.callTool({ name: "refund", arguments: { amount } });
  assert(started.kind === "task");
  assert.equal((await tasks.get(started.task.taskId)).status, "working");
  await approve(started.task.taskId);
  const finished = await tasks.waitFor(started.task.taskId);
  assert(finished.status === "completed");
  assert.deepEqual(envelope(finished.result).output, { id: "re_1" });
  await client.close();
}

const first = new FirstClient(info);
await first.connect(new FirstTransport(endpoint, options));
await exercise(first, 1);

const second = new Client(info, selfContained);
await second.connect(new StreamableHTTPClientTransport(endpoint, options));
assert.equal(second.getNegotiatedProtocolVersion(), "2026-07-28");
await exercise(second, 2);

await followTask(3);
