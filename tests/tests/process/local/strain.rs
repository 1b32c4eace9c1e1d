//! A server that is short of disk or of connections.

use tempfile::tempdir;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::*;

#[tokio::test]
async fn a_store_that_cannot_grow_answers_503_and_sends_nothing_unrecorded() {
    let (home, provider) = (tempdir().unwrap(), Provider::start().await);
    let server = Process::serve(home.path(), "trap '' XFSZ; ulimit -f 2048", "").await;
    let mut keys = server.set_up(&provider).await;
    let mut turned_away = 0;
    for order in 0..1000 {
        let sent = provider.count();
        let reply = keys.agent.invoke("send", json!({"order": order, "amount": 1})).await;
        if provider.count() == sent {
            assert!(reply.fails(503, "SERVICE_UNAVAILABLE").header("retry-after").is_some());
            turned_away += 1;
        }
        if turned_away == 5 {
            break;
        }
    }
    assert_eq!(turned_away, 5);
    assert!(!keys.all_calls().await.is_empty(), "reading still works");
    server.stop().await;

    let server = Process::serve(home.path(), "", "").await;
    keys.follow(&server);
    let recorded = keys.all_calls().await.into_iter().rev().map(|call| call["input"].clone());
    let sent: Vec<_> = provider.received().iter().map(Received::json).collect();
    assert_eq!(recorded.collect::<Vec<_>>(), sent);
    let call = keys.agent.invoke("send", json!({"amount": 1})).await.ok();
    has(&call, json!({"status": "succeeded"}));
}

#[tokio::test]
async fn more_slow_and_idle_clients_than_there_is_room_for_do_not_keep_a_call_out() {
    let (home, provider) = (tempdir().unwrap(), Provider::start().await);
    // This leaves room for 32 connections.
    let server = Process::serve(home.path(), "ulimit -n 128", "").await;
    let keys = server.set_up(&provider).await;
    let half_a_body = format!(
        "POST /api/v1/actions/send/invoke HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {}\r\n\
         Content-Type: application/json\r\nContent-Length: 99\r\n\r\n{{",
        keys.agent.key
    );
    let kinds = ["", "GET /hea", &half_a_body, "GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"];
    let mut crowd = Vec::new();
    for sends in kinds.into_iter().cycle().take(150) {
        let mut client = TcpStream::connect(&server.root.url["http://".len()..]).await.unwrap();
        client.write_all(sends.as_bytes()).await.unwrap();
        crowd.push(client);
    }
    let call = keys.agent.invoke("send", json!({"amount": 1})).await.ok();
    has(&call, json!({"status": "succeeded"}));
}
