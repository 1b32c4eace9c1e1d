//! The `anlyon` Python client, unchanged, against the real server.

use super::*;

#[tokio::test]
#[ignore = "needs the Python client: infra/tools/install lint"]
async fn the_anlyon_client_works_unchanged() {
    let writ = Gateway::local().await;
    writ.provider.answer(|request| match request.target.as_str() {
        "/broken" => Answer::new(500, ""),
        _ => Answer::json(200, json!({"id": "re_1", "status": "succeeded"})),
    });
    let agent =
        json!({"name": "bot", "role": "agent", "scopes": ["approvals:write", "end-users:act"]});
    let tests = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut python = Command::new(tests.join("../.tools/lint/bin/python"));
    python.arg(tests.join("clients/anlyon_client.py")).env_clear().envs([
        ("WRIT_URL", &writ.root.url),
        ("PROVIDER_URL", &writ.provider.origin),
        ("OPERATOR_KEY", &writ.governor.key),
        ("AGENT_KEY", &writ.key(agent).await.key),
        ("APPROVER_KEY", &writ.approver.key),
    ]);
    Ran::from(python.output().await.unwrap()).ok();
    let refunds = writ.provider.writes().into_iter().filter(|sent| sent.target == "/refunds");
    let sent = refunds.into_iter().find(|sent| sent.header("authorization").is_some()).unwrap();
    assert_eq!(sent.header("authorization"), Some("Bearer provider-secret"));
}
