"""Every call of the `anlyon` client that Writ answers. The Rust test of that name runs this."""

import asyncio
import os
import unittest
from typing import Any

from anlyon import AsyncClient, Client
from anlyon.errors import (
    AnlyonError,
    ApprovalDeniedError,
    AuthenticationError,
    NotFoundError,
    ScopeCheckError,
    ValidationError,
)
from anlyon.resources.actions import ActionImpactDeclaration

URL = os.environ["WRIT_URL"]
PROVIDER = os.environ["PROVIDER_URL"]
CENTS: ActionImpactDeclaration = {
    "dimension": "money",
    "unit": "usd",
    "amount": "input.amount",
    "bound": "exact",
}

operator = Client(os.environ["OPERATOR_KEY"], base_url=URL)
agent = Client(os.environ["AGENT_KEY"], base_url=URL)
approver = Client(os.environ["APPROVER_KEY"], base_url=URL)


def declare(name: str, path: str = "/refunds", **fields: Any) -> Any:  # noqa: ANN401
    return operator.actions.create(name=name, url_template=PROVIDER + path, **fields)


def column(items: list[dict[str, object]], member: str) -> list[object]:
    return [item[member] for item in items]


class Actions(unittest.TestCase):
    def test_an_action_with_a_secret_is_called_once_and_confirmed(self) -> None:
        operator.secrets.put("KEY", value="provider-secret", allowed_hosts=["127.0.0.1"])
        check = {"path": "status", "equals": "succeeded"}
        declare(
            "refund",
            headers={"Authorization": "Bearer {{secret:KEY}}"},
            input_schema={"type": "object", "properties": {"amount": {"type": "integer"}}},
            impact=CENTS,
            verify={"url": PROVIDER + "/refunds/{{response.id}}", "status": 200, "match": [check]},
        )
        call = agent.actions.invoke("refund", {"amount": 5}, operation_key="o", run_id="run_1")
        self.assertEqual((call["grade"], call["runId"]), ("confirmed", "run_1"))
        self.assertTrue(call.request_id)
        again = agent.actions.invoke("refund", {"amount": 5}, operation_key="o")
        self.assertEqual((again["id"], again["replayed"]), (call["id"], True))
        self.assertEqual(agent.actions.invocation(call["id"])["status"], "succeeded")
        for listed in (
            operator.actions.invocations(action="refund", status="succeeded", limit=5, offset=0),
            operator.actions.invocations_for("refund", limit=5),
            operator.actions.effects(action="refund", outcome="succeeded", stage="settled"),
        ):
            self.assertEqual(column(listed, "id"), [call["id"]])

    def test_an_action_is_changed_versioned_and_deleted(self) -> None:
        made = declare("draft", description="First.", idempotency_key="draft")
        self.assertEqual(declare("draft", description="First.", idempotency_key="draft"), made)
        self.assertTrue(operator.actions.declare("draft", impact=CENTS)["governed"])
        self.assertFalse(operator.actions.update("draft", impact=None)["governed"])
        self.assertEqual(column(operator.actions.versions("draft"), "version"), [1, 2, 3])
        self.assertEqual(operator.actions.get(made["id"])["name"], "draft")
        self.assertIn("draft", column(operator.actions.list(), "name"))
        self.assertTrue(operator.actions.delete("draft")["deleted"])
        self.assertRaises(NotFoundError, operator.actions.get, "draft")

    def test_a_preview_is_read_refreshed_and_carried_out(self) -> None:
        declare("previewed", impact=CENTS)
        preview = agent.actions.preview("previewed", {"amount": 7}, ttl_seconds=60, run_id="r")
        self.assertEqual(agent.actions.get_preview(preview["id"])["impact"][0]["amount"], 7)
        fresh = agent.actions.refresh_preview(preview["id"], ttl_seconds=90)
        call = agent.actions.invoke("previewed", {"amount": 7}, preview_id=fresh["id"])
        self.assertEqual(call["status"], "succeeded")

    def test_unknown_calls_are_noted_resolved_and_retried(self) -> None:
        verify = {"url": PROVIDER + "/broken", "status": 200}
        declare("flaky", "/broken", impact=CENTS, verify=verify)
        one, two = (agent.actions.invoke("flaky", {"amount": 1})["id"] for _ in range(2))
        unresolved = operator.actions.effects(action="flaky", unresolved=True, grade="unknown")
        self.assertCountEqual(column(unresolved, "id"), [one, two])
        operator.actions.add_effect_note(one, "Asked the bank.")
        self.assertIn("Asked the bank.", column(operator.actions.effect(one)["evidence"], "detail"))
        done = operator.actions.resolve_effect(one, outcome="succeeded", reason="On the statement.")
        self.assertEqual(done["outcome"], "succeeded")
        self.assertEqual(operator.actions.reconcile_effect(one)["grade"], "acknowledged")
        operator.actions.resolve_invocation(two, outcome="failed", evidence="Not there.")
        self.assertEqual(agent.actions.invoke("flaky", {"amount": 1}, retry_of=two)["retryOf"], two)

    def test_a_document_is_imported(self) -> None:
        operator.secrets.put("IMPORT", value="import-secret")
        paths = {"/orders": {"get": {"operationId": "listOrders", "responses": {}}}}
        spec = {"openapi": "3.1.0", "info": {"title": "Shop", "version": "1"}, "paths": paths}
        auth = {"headerName": "X-Key", "secretName": "IMPORT"}
        for dry_run in (True, False):
            got = operator.actions.import_openapi(
                spec, base_url=PROVIDER, auth=auth, dry_run=dry_run
            )
            self.assertEqual(column(got["created"], "name"), ["listOrders"])
        self.assertEqual(agent.actions.invoke("listOrders")["output"]["id"], "re_1")

    def test_the_async_client_acts_for_an_end_user(self) -> None:
        declare("personal")

        async def call() -> object:
            headers = {"Anlyon-End-User": "u1"}
            async with AsyncClient(
                os.environ["AGENT_KEY"], base_url=URL, default_headers=headers
            ) as bot:
                return (await bot.actions.invoke("personal"))["endUserId"]

        self.assertEqual(asyncio.run(call()), "u1")


class Approvals(unittest.TestCase):
    def test_a_parked_call_is_approved(self) -> None:
        declare("gated", requires_approval=True)
        call = agent.actions.invoke("gated")
        self.assertTrue(call["pendingApproval"])
        pending = approver.approvals.list(status="pending", limit=50)
        self.assertIn(call["approvalId"], column(pending, "id"))
        approver.approvals.approve(call["approvalId"], note="Fine.")
        self.assertEqual(
            agent.approvals.wait_for_decision(call["approvalId"])["status"], "approved"
        )

    def test_a_free_form_request_is_denied(self) -> None:
        asked = agent.approvals.request(title="Deploy", payload={"to": "eu"}, expires_in_seconds=99)
        self.assertEqual(agent.approvals.get(asked["id"], wait_seconds=1)["status"], "pending")
        approver.approvals.deny(asked["id"], note="Not today.")
        denied = approver.approvals.list(status="denied", decision_origin="human")
        self.assertIn(asked["id"], column(denied, "id"))

    def test_a_gate_follows_the_policy(self) -> None:
        policies = operator.approval_policies
        rule = policies.create(name="gate", match_kind="custom", effect="auto_approve")
        self.addCleanup(policies.delete, rule["id"])
        gated = agent.approvals.gate(title="Add")(lambda: 3)
        self.assertEqual(gated(), 3)
        policies.update(rule["id"], effect="auto_deny")
        self.assertRaises(ApprovalDeniedError, gated)


class Safeguards(unittest.TestCase):
    def test_a_policy_is_evaluated_changed_and_versioned(self) -> None:
        declare("ruled", impact=CENTS)
        policies = operator.approval_policies
        made = policies.create(
            name="big", match_kind="action", match_action_name="ruled", min_amount=100.0
        )
        decision = policies.evaluate(kind="action", action_name="ruled", payload={"amount": 100})
        self.assertEqual(decision["effect"], "require_approval")
        changed = policies.update(made["id"], min_amount=None, change_note="All of them.")
        self.assertIsNone(changed["minAmount"])
        self.assertFalse(policies.disable(made["id"])["enabled"])
        self.assertTrue(policies.enable(made["id"])["enabled"])
        self.assertEqual(
            column(policies.versions(made["id"], limit=2, before=4), "version"), [3, 2]
        )
        self.assertEqual(policies.version(made["id"], 1)["minAmount"], 100)
        self.assertEqual(policies.get(made["id"])["version"], 4)
        self.assertEqual(column(policies.list(action_name="ruled"), "name"), ["big"])
        self.assertTrue(policies.delete(made["id"])["deleted"])

    def test_a_limit_refuses_until_it_is_raised(self) -> None:
        declare("capped", impact=CENTS)
        limits = operator.impact_limits
        cap = limits.create(
            name="cap",
            dimension="money",
            currency="usd",
            period="total",
            amount=5,
            action_name="capped",
        )
        self.assertEqual(agent.actions.invoke("capped", {"amount": 6})["grade"], "refused")
        limits.update(cap["id"], amount=10)
        agent.actions.invoke("capped", {"amount": 6})
        self.assertEqual(limits.get(cap["id"])["available"], 4)
        limits.archive(cap["id"])
        self.assertEqual(column(limits.list(), "name"), [])
        self.assertEqual(column(limits.list(include_archived=True), "name"), ["cap"])

    def test_a_halt_stops_calls(self) -> None:
        declare("halted")
        operator.environment.halt(reason="Drill.")
        self.assertEqual(agent.environment.get()["haltedReason"], "Drill.")
        with self.assertRaises(AnlyonError) as raised:
            agent.actions.invoke("halted")
        self.assertFalse(operator.environment.resume()["halted"])
        self.assertEqual(raised.exception.code, "ENVIRONMENT_HALTED")


class Access(unittest.TestCase):
    def test_a_secret_is_described_but_never_shown(self) -> None:
        operator.secrets.put(
            "SPARE", value="spare-secret", description="Spare.", allowed_placements=["header"]
        )
        self.assertEqual(operator.secrets.get("SPARE")["allowedPlacements"], ["header"])
        self.assertNotIn("spare-secret", repr(operator.secrets.list()))
        operator.secrets.delete("SPARE")
        self.assertRaises(NotFoundError, operator.secrets.get, "SPARE")

    def test_a_key_knows_its_scopes(self) -> None:
        self.assertEqual(agent.auth.identity()["credentialType"], "api_key")
        agent.auth.require_scopes(["actions:invoke"], forbidden=["secrets:read"])
        self.assertRaises(ScopeCheckError, agent.auth.require_scopes, ["actions:write"])
        self.assertRaises(AuthenticationError, Client("wrong", base_url=URL).auth.identity)

    def test_what_is_not_offered_is_refused_by_name(self) -> None:
        declare("plain")
        with self.assertRaisesRegex(ValidationError, "compensates"):
            agent.actions.invoke("plain", compensates="inv_1")
        with self.assertRaisesRegex(ValidationError, "matchTags"):
            operator.approval_policies.create(name="tags", match_kind="any", match_tags=["a"])
        with self.assertRaisesRegex(AnlyonError, "does not offer"):
            operator.approval_policies.plan_file("policies: []")
        with self.assertRaisesRegex(AnlyonError, "budgets"):
            operator.budgets.list()


if __name__ == "__main__":
    unittest.main()
