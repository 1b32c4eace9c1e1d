//! `writ mcp`.

use super::*;

/// Sends each message as a line, as Windows would, and gives the answers in the order of their ids.
async fn bridged(key: &Client, messages: &[Value]) -> Vec<Value> {
    let shell = Shell::new();
    let line =
        |message: &Value| format!("{}\r\n", merged(json!({"jsonrpc": "2.0"}), message.clone()));
    let lines: String = messages.iter().map(line).collect();
    shell.write("in", format!("\u{feff}{lines}\nnot JSON\n"));
    let ran = shell.run(key, "mcp < in").await;
    let mut answers: Vec<Value> = ran.ok().lines().map(|line| line.parse().unwrap()).collect();
    answers.sort_by_key(|answer| answer["id"].as_u64());
    has(&answers.remove(0), json!({"id": null, "error": {"code": -32700}}));
    answers
}

#[tokio::test]
async fn a_client_that_initializes_lists_and_calls_tools() {
    let writ = Gateway::local().await;
    payment(&writ, json!({})).await;
    let client = json!({"name": "test", "version": "1"});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    let call = json!({"name": "send", "arguments": {"amount": 5}, "_meta": {"progressToken": 1}});
    let messages = [
        json!({"id": 1, "method": "initialize", "params": hello}),
        json!({"method": "notifications/initialized"}),
        json!({"id": 2, "method": "tools/list"}),
        json!({"id": 3, "method": "tools/call", "params": call}),
    ];
    let answers = bridged(&writ.agent, &messages).await;
    assert_eq!(column(&answers.clone().into(), "id"), [1, 2, 3]);
    has(&answers[0]["result"], json!({"protocolVersion": "2025-06-18"}));
    assert!(column(&answers[1]["result"]["tools"], "name").contains(&"send".into()));
    has(&answers[2]["result"]["structuredContent"], json!({"status": "succeeded"}));
    assert_eq!(writ.provider.only().json(), json!({"amount": 5}));
}

#[tokio::test]
async fn a_client_without_initialize_calls_a_tool_and_a_wrong_key_is_an_answer() {
    let writ = Gateway::local().await;
    payment(&writ, json!({})).await;
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let call = |id, name| {
        let params = json!({"name": name, "arguments": {"amount": 5}, "_meta": meta});
        json!({"id": id, "method": "tools/call", "params": params})
    };
    let answers = bridged(&writ.agent, &[call(1, "send"), call(2, "inconnu é")]).await;
    has(&answers[0]["result"]["structuredContent"], json!({"status": "succeeded"}));
    assert!(answers[1].to_string().contains("inconnu"), "{}", answers[1]);
    let refused = bridged(&writ.agent.with_key("wrong"), &[call(1, "send")]).await;
    assert!(text(&refused[0]["error"]["message"]).contains("401"), "{}", refused[0]);
}

#[tokio::test]
async fn each_event_of_a_stream_is_passed_on() {
    let (gateway, shell) = (Provider::start().await, Shell::new());
    let events = [r#"{"method":"notifications/progress"}"#, r#"{"id":1,"result":{}}"#];
    let stream: String =
        events.iter().map(|event| format!(": ping\n\ndata: {event}\n\n")).collect();
    gateway.always(Answer::new(200, stream).header("content-type", "text/event-stream"));
    shell.write("in", r#"{"id":1,"method":"ping"}"#);
    let ran = shell.run(&Client::new(&gateway.origin, "key"), "mcp --search < in").await;
    assert_eq!(ran.ok().lines().collect::<Vec<_>>(), events);
    assert_eq!(gateway.only().target, "/mcp?mode=search");
}
