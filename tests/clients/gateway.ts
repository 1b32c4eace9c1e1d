// The gateway that the Rust test has set up.

import assert from "node:assert/strict";

function variable(name: string): string {
  const value = process.env[name];
  assert(value, `${name} is not set; run tests/clients/run`);
  return value;
}

export const endpoint: URL = new URL(`${variable("WRIT_URL")}/mcp`);
export const authorization: Record<string, string> = {
  authorization: `Bearer ${variable("WRIT_KEY")}`,
};

/** Does a person's part for a parked call. */
export async function approve(invocationId: string): Promise<void> {
  const api = `${variable("WRIT_URL")}/api/v1`;
  const headers = { authorization: `Bearer ${variable("APPROVER_KEY")}` };
  const call = await fetch(`${api}/actions/invocations/${invocationId}`, { headers });
  const { data } = (await call.json()) as { data: { approvalId: string } };
  const vote = await fetch(`${api}/approvals/${data.approvalId}/approve`, {
    method: "POST",
    headers,
  });
  assert.equal(vote.status, 200, await vote.text());
}
