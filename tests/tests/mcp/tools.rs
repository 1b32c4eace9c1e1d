//! Which tools a key sees, and what they say to a model.

use writ_tests::*;

#[tokio::test]
async fn a_listed_tool_is_called_in_either_kind_of_revision() {
    let writ = Gateway::start().await;
    writ.action(json!({"impact": cents()})).await;
    writ.provider.always(Answer::json(201, json!({"id": "t1"})));
    for (amount, mcp) in [(1, writ.agent.mcp()), (2, writ.agent.mcp().self_contained())] {
        assert_eq!(mcp.actions().await, ["send"]);
        let result = mcp.call("send", json!({"amount": amount})).await;
        let expected = json!({
            "status": "succeeded", "grade": "acknowledged", "responseStatus": 201,
            "output": {"id": "t1"}, "truncated": false, "error": null, "isError": false,
        });
        has(&result, expected);
        assert_eq!(writ.provider.last().json(), json!({"amount": amount}));
        let record = writ.current(&json!({"id": result["invocationId"]})).await;
        has(&record, json!({"principal": "agent", "input": {"amount": amount}}));
    }
}
