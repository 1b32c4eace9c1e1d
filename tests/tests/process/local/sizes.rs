//! Things far past their size limits, sent to a server that has little memory.

use std::io::Write;

use flate2::write::GzEncoder;
use tokio::io::AsyncWriteExt;
use writ_tests::*;

use super::Process;

const MIB: usize = 1024 * 1024;
/// 256 MiB of data segment, which a server that kept any of the endless things below would pass.
const CAPPED: &str = "ulimit -d 262144";

/// The start of a gzip stream that grows to a gibibyte.
fn bomb() -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let mut ends = [0; 2];
    for end in &mut ends {
        encoder.write_all(&vec![b'a'; MIB]).unwrap();
        encoder.flush().unwrap();
        *end = encoder.get_ref().len();
    }
    [&encoder.get_ref()[..ends[0]], &encoder.get_ref()[ends[0]..ends[1]].repeat(1023)].concat()
}

#[tokio::test]
async fn each_size_is_refused_or_cut_and_the_server_lives_on() {
    let (home, provider) = (tempfile::tempdir().unwrap(), Provider::start().await);
    let server = Process::serve(home.path(), CAPPED, "").await;
    let keys = server.set_up(&provider).await;
    let (operator, agent) = (&keys.operator, &keys.agent);
    let long = |bytes: usize| "x".repeat(bytes);

    for (reply, limit) in [
        (agent.invoke("send", json!({"text": long(2 * MIB)})).await, "1 MiB"),
        (agent.post("//mcp", json!({"text": long(2 * MIB)})).await, "1 MiB"),
        (agent.invoke("send", json!({"text": long(MIB / 2)})).await, "256 KiB"),
        (
            operator
                .post("/actions", definition(json!({"bodyTemplate": {"text": long(MIB / 2)}})))
                .await,
            "128 KiB",
        ),
        (operator.put("/secrets/LONG", json!({"value": long(MIB / 2)})).await, "8 KiB"),
        (operator.post("/actions/import", json!({"spec": long(6 * MIB)})).await, "5 MiB"),
    ] {
        reply.fails(413, "PAYLOAD_TOO_LARGE").naming(limit);
    }
    agent
        .send(Method::POST, "/actions/send/invoke", "[".repeat(MIB))
        .await
        .fails(400, "VALIDATION_ERROR")
        .naming("64");
    let doubling: String =
        (1..40).map(|n| format!("a{n}: &a{n} [*a{m}, *a{m}]\n", m = n - 1)).collect();
    operator
        .post("/actions/import", json!({"spec": format!("a0: &a0 text\n{doubling}")}))
        .await
        .invalid("spec");

    let mut endless =
        tokio::net::TcpStream::connect(agent.url.trim_start_matches("http://")).await.unwrap();
    let head = format!(
        "POST /api/v1/actions/send/invoke HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\nTransfer-Encoding: chunked\r\n\r\n",
        agent.key
    );
    endless.write_all(head.as_bytes()).await.unwrap();
    let (chunk, mut sent) = (format!("{MIB:x}\r\n{}\r\n", long(MIB)), 0);
    while endless.write_all(chunk.as_bytes()).await.is_ok() {
        sent += 1;
        assert!(sent < 256, "the server reads without end");
    }
    assert_eq!(provider.count(), 0);

    provider.always(Answer::new(200, bomb()).header("Content-Encoding", "gzip"));
    let call = agent.invoke("send", json!({"amount": 1})).await.ok();
    assert_eq!((text(&call["body"]).len(), &call["truncated"]), (MIB, &json!(true)));
    assert!(server.stop().await.success());
}
