//! What agents get of a tool's result.

use writ_tests::*;

use super::{behind, declare, ends, send};

fn words(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn image(bytes: usize) -> Value {
    json!({"type": "image", "mimeType": "image/png", "data": "AAAA".repeat(bytes / 4)})
}

#[tokio::test]
async fn structured_content_is_the_output_and_text_stands_in_for_it() {
    let (writ, server) = behind(Dialect::Sessions, json!({})).await;
    let listed = json!({"result": ["a", {"b": 1}]});
    for (result, expected) in [
        (
            json!({"content": [words("one"), words("two")]}),
            json!({"body": "one\ntwo", "output": null, "attachments": absent()}),
        ),
        (json!({"content": [words(r#"{"n": 1}"#)]}), json!({"output": {"n": 1}})),
        (json!({"content": []}), json!({"status": "succeeded", "body": ""})),
        (
            json!({"content": [words("a"), words(r#"{"b": 1}"#), words("Only two are shown.")], "structuredContent": listed}),
            json!({"output": listed, "attachments": [words("Only two are shown.")]}),
        ),
        (
            json!({"content": [words("A logo:"), image(8)]}),
            json!({"body": "A logo:", "attachments": [image(8)]}),
        ),
    ] {
        server.always(Act::Result(result));
        let call = send(&writ).await;
        has(&call, expected.clone());
        has(&writ.current(&call).await, expected);
    }
}

#[tokio::test]
async fn no_digit_of_structured_content_is_lost() {
    let (writ, server) = behind(Dialect::Sessions, json!({})).await;
    let content = r#"{"id":123456789012345678901234567890.10}"#;
    server.always(Act::Events(format!(
        "data: {{\"id\":ID,\ndata: \"result\":{{\"structuredContent\":{content}}}}}\n\n"
    )));
    has(&send(&writ).await, json!({"body": content}));
}

#[tokio::test]
async fn select_and_checks_see_structured_content() {
    let fields = json!({"select": ["table.rows"], "successWhen": [{"path": "table.name", "equals": "{{input.table}}"}]});
    let (writ, server) = behind(Dialect::SelfContained, fields).await;
    for (name, status) in [("users", "succeeded"), ("orders", "unknown")] {
        let content = json!({"table": {"name": name, "rows": 3}});
        server.always(Act::Result(
            json!({"content": [image(8), words("private")], "structuredContent": content}),
        ));
        let call = send(&writ).await;
        has(&call, json!({"status": status, "attachments": absent()}));
        assert_eq!(call["output"], json!({"table": {"rows": 3}}));
    }
}

#[tokio::test]
async fn an_image_reaches_an_mcp_client_as_an_image_and_only_a_small_one_is_stored() {
    let (writ, server) = behind(Dialect::Sessions, json!({"readOnly": true})).await;
    server.always(Act::Result(
        json!({"content": [words("Two pictures:"), image(300_000), image(8)]}),
    ));
    let result = writ.agent.mcp().result("tools/call", json!({"name": "send"})).await;
    assert_eq!(result["content"].as_array().unwrap()[1..], [image(300_000), image(8)]);
    has(&result["structuredContent"], json!({"output": "Two pictures:", "truncated": false}));

    let stored = writ.current(&json!({"id": result["structuredContent"]["invocationId"]})).await;
    assert_eq!(
        stored["attachments"],
        json!([image(8), words("Too large to keep: 1 of the result's 2 attachments.")])
    );
}

#[tokio::test]
async fn a_result_past_the_limit_is_not_taken_for_a_success() {
    for dialect in [Dialect::Sessions, Dialect::SelfContained] {
        let (writ, server) = behind(dialect, json!({})).await;
        server.always(Act::tool_error(&"x".repeat(2 << 20)));
        ends(&send(&writ).await, "unknown", "larger than the maximum of 1 MiB");
    }
}

#[tokio::test]
async fn an_echoed_secret_is_struck_from_every_part_of_a_result() {
    const SECRET: &str = "s3cret/\"of-the-database";
    let (writ, server) = (Gateway::start().await, ToolServer::start(Dialect::Sessions).await);
    writ.secret("KEY", SECRET).await;
    declare(&writ, &server.url, json!({"Authorization": "Bearer {{secret:KEY}}"}), json!({})).await;
    let link = json!({"type": "resource_link", "uri": format!("db://{SECRET}"), "name": "db"});
    for act in [
        Act::structured(json!({"key": SECRET})),
        Act::text(&json!({"key": SECRET}).to_string()),
        Act::tool_error(SECRET),
        Act::Result(json!({"content": [link]})),
    ] {
        server.always(act);
        let call = send(&writ).await.to_string();
        assert!(call.contains("[REDACTED]") && !call.contains("of-the-database"), "{call}");
    }
}
