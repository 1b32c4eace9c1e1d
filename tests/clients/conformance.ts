// The conformance suite's general scenarios. It sends no key, so a loopback proxy adds one.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { stripVTControlCharacters } from "node:util";

import { authorization, endpoint } from "./gateway.ts";

const scenarios: Record<string, string[]> = {
  "2025-11-25": [
    "server-initialize",
    "ping",
    "tools-list",
    "resources-list",
    "dns-rebinding-protection",
  ],
  "2026-07-28": [
    "tools-list",
    "resources-list",
    "dns-rebinding-protection",
    "sep-2164-resource-not-found",
    "http-header-validation",
    "server-stateless",
    "caching",
  ],
};

/** Checks that take the suite's own diagnostic tools, or prompts. Writ has neither. */
const needFixtures: Record<string, string[]> = {
  "server-stateless": [
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
    "sep-2575-http-server-no-independent-requests-on-stream",
    "sep-2575-server-no-log-without-loglevel",
  ],
  caching: ["sep-2549-prompts-list-caching-hints"],
};

// Every other header goes through as it came, Host and Origin too.
const proxy = createServer((incoming, outgoing) => {
  const headers = { ...incoming.headers, ...authorization };
  const forwarded = request(endpoint, { method: incoming.method, headers }, (reply) => {
    reply.pipe(outgoing.writeHead(reply.statusCode ?? 502, reply.headers));
  });
  incoming.pipe(forwarded.on("error", (error) => outgoing.destroy(error)));
});
await once(proxy.listen(0, "127.0.0.1"), "listening");
const url = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}/mcp`;

for (const [revision, names] of Object.entries(scenarios)) {
  for (const name of names) {
    const report = await run(name, revision);
    const checks = [...report.matchAll(/\[([\w-]+) *\] (SUCCESS|FAILURE)/g)];
    const failed = checks.filter((check) => check[2] === "FAILURE").map((check) => check[1]);
    assert(checks.length > failed.length, report);
    assert.deepEqual(failed, needFixtures[name] ?? [], report);
    console.log(revision, name, `${checks.length - failed.length} of ${checks.length} checks pass`);
  }
}
proxy.close();

function run(scenario: string, revision: string): Promise<string> {
  const options = ["server", "--url", url, "--scenario", scenario, "--spec-version", revision];
  return new Promise((resolve) => {
    execFile("node_modules/.bin/conformance", options, (_, stdout, stderr) => {
      resolve(stripVTControlCharacters(stdout + stderr));
    });
  });
}
