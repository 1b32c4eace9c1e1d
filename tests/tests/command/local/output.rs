//! What reaches the terminal, and gateways that do not answer as they should.

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket};

use super::*;

const HOSTILE: &str = "a\x1b]0;title\x07\x1b[2J\r\u{9b}31m\u{202e}b\u{200b}\u{e0041}";

fn is_harmless(text: &str) -> bool {
    text.chars().all(|c| c == '\n' || c == '…' || (' '..='~').contains(&c))
}

#[tokio::test]
async fn text_from_agents_and_providers_cannot_control_the_terminal() {
    let (writ, shell) = (Gateway::local().await, Shell::new());
    payment(&writ, json!({"description": HOSTILE, "bodyTemplate": {HOSTILE: HOSTILE}})).await;
    writ.provider.always(Answer::new(400, HOSTILE));
    shell.write("in.json", json!({"amount": 1, HOSTILE: HOSTILE}).to_string());
    let call = writ.agent.invoke("send", json!({"amount": 1})).await.ok();
    let forged = "x\nstatus  approved";
    let asked = json!({"title": HOSTILE, "description": forged, "payload": {"a": HOSTILE}});
    let asked = writ.operator.post("/approvals", asked).await.created();
    for (key, line) in [
        (&writ.agent, "invoke send in.json".to_owned()),
        (&writ.agent, "preview send in.json".to_owned()),
        (&writ.operator, format!("calls get {}", text(&call["id"]))),
        (&writ.operator, "actions list".to_owned()),
        (&writ.operator, "export".to_owned()),
        (&writ.operator, "check in.json".to_owned()),
        (&writ.approver, "approvals list".to_owned()),
        (&writ.approver, "approvals review".to_owned()),
    ] {
        for flag in ["", "--json"] {
            let Ran { out, err, .. } = shell.run(key, &format!("{line} {flag}")).await;
            let all = out + &err;
            assert!(is_harmless(&all) && all.contains("[2J"), "{line} {flag}: {all:?}");
            assert!(!all.contains("\nstatus  approved"), "{all}");
        }
    }
    let shown = shell.json(&writ.approver, &format!("approvals get {}", text(&asked["id"]))).await;
    assert_eq!(shown["title"], HOSTILE);
}

#[tokio::test]
async fn colour_is_only_for_those_who_can_see_it() {
    let (writ, shell) = (Gateway::local().await, Shell::new());
    assert!(!shell.run(&writ.agent, "status").await.ok().contains('\x1b'));
    let forced = shell.command(&writ.agent, "status").env("CLICOLOR_FORCE", "1").output().await;
    Ran::from(forced.unwrap()).says("\x1b[");
}

#[tokio::test]
async fn an_error_is_json_on_standard_error_with_json() {
    let (writ, shell) = (Gateway::local().await, Shell::new());
    let ran = shell.run(&writ.operator, "actions create '{\"name\":\"a\"}' --json").await;
    assert_eq!((ran.code, ran.out.as_str()), (1, ""));
    let expected = json!({"code": "VALIDATION_ERROR", "details": [{"path": "urlTemplate"}]});
    has(&serde_json::from_str(&ran.err).unwrap(), expected);
}

#[tokio::test]
async fn a_closed_pipe_is_quiet_and_a_full_disk_is_not() {
    let shell = Shell::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let child = shell.command(&Client::new("none", ""), "completions bash").stdout(writer).spawn();
    let ran = Ran::from(child.unwrap().wait_with_output().await.unwrap());
    assert_eq!((ran.code, ran.err.as_str()), (0, ""));
    shell.offline("completions zsh").await.says("approvals");
    if cfg!(target_os = "linux") {
        shell.offline("schema > /dev/full").await.fails("cannot write");
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed_and_a_stranger_is_named() {
    let (gateway, elsewhere, shell) =
        (Provider::start().await, Provider::start().await, Shell::new());
    let key = Client::new(&gateway.origin, "key");
    gateway.always(Answer::new(307, "").header("location", &elsewhere.origin));
    shell.run(&key, "whoami").await.fails("redirects");
    assert_eq!(elsewhere.count(), 0);
    gateway.always(Answer::new(200, "<html>"));
    shell.run(&key, "whoami").await.fails("not as Writ does");
    shell.run(&key.with_key(""), "whoami").await.fails("WRIT_KEY is not set");
}

#[tokio::test]
async fn a_lost_answer_is_asked_for_again_under_one_idempotency_key() {
    let (gateway, shell) = (Provider::start().await, Shell::new());
    gateway.always(Answer::hang_up());
    let ran = shell.run(&Client::new(&gateway.origin, "key"), "invoke send").await;
    let sent = gateway.received();
    let key = sent[0].header("idempotency-key").unwrap();
    assert!(sent.len() > 1 && sent.iter().all(|one| one.header("idempotency-key") == Some(key)));
    ran.fails(&format!("--idempotency-key {key}"));
}

#[tokio::test]
async fn an_answer_that_breaks_off_is_asked_for_again() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let key = Client::new(format!("http://{}", listener.local_addr().unwrap()), "key");
    tokio::spawn(async move {
        let body = r#"{"data": {"principal": "ann"}}"#;
        for sent in [&body[..9], body] {
            let mut stream = listener.accept().await.unwrap().0;
            let mut head = BufReader::new(&mut stream).lines();
            while !head.next_line().await.unwrap().unwrap().is_empty() {}
            let reply = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{sent}", body.len());
            stream.write_all(reply.as_bytes()).await.unwrap();
        }
    });
    Shell::new().run(&key, "whoami").await.says("ann");
}

#[tokio::test]
async fn a_call_that_never_left_is_not_put_in_doubt() {
    // Bound, so that the port is this test's own, but not listening.
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let key = Client::new(format!("http://{}", closed.local_addr().unwrap()), "key");
    for (line, words) in [("invoke send", "start `writ serve`"), ("invoke ..", "not a name or id")]
    {
        let ran = Shell::new().run(&key, line).await;
        assert!(!ran.fails(words).err.contains("may have been made"), "{}", ran.err);
    }
}

#[tokio::test]
async fn a_call_stays_in_doubt_when_the_gateway_goes_after_taking_it() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let key = Client::new(format!("http://{}", listener.local_addr().unwrap()), "key");
    tokio::spawn(async move {
        let (stream, _) = listener.accept().await.unwrap();
        stream.readable().await.unwrap();
    });
    Shell::new().run(&key, "invoke send").await.fails("may have been made");
}

#[tokio::test]
async fn the_help_lists_commands_by_task_and_starts_with_getting_started() {
    let ran = Shell::new().offline("--help").await;
    let lines = Vec::from_iter(ran.ok().lines().skip_while(|line| !line.ends_with(':')));
    assert_eq!(lines[0], "Get started:");
    assert!(lines[1].starts_with("  serve "), "{}", ran.out);
    ran.says("Stop calls in an emergency:\n  status ").says("Other commands:\n  completions ");
}

#[tokio::test]
async fn a_call_and_its_receipt_are_labelled_with_the_word_call() {
    let (writ, shell) = (Gateway::local().await, Shell::new());
    payment(&writ, json!({})).await;
    let call = writ.agent.invoke("send", json!({"amount": 250})).await.ok();
    let id = text(&call["id"]);
    let receipt = shell.run(&writ.agent, &format!("receipt verify {id}")).await;
    receipt.says("\ncall id ").says("\ngraded at ");
    assert!(!receipt.out.contains("\niat "), "{}", receipt.out);
    let shown = shell.run(&writ.agent, &format!("calls get {id}")).await;
    assert!(!shown.says(id).out.contains("effect id"), "{}", shown.out);
}
