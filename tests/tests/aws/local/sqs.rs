use writ_aws::SqsQueue;
use writ_engine::ports::{Key, Lane, Message, Queue, Unavailable};
use writ_tests::*;

use super::stand_in::*;

async fn send(answers: Vec<Answer>, delay: Duration) -> (Provider, Result<(), Unavailable>) {
    let (aws, account) = stand_in(answers).await;
    let queue = SqsQueue::new(&account, [(Lane::Verify, format!("{}/verify", aws.origin))].into());
    let sent = queue.send(Lane::Verify, Message::Due { key: Key::new("call#a", "1") }, delay).await;
    (aws, sent)
}

#[tokio::test]
async fn a_delay_is_rounded_up_and_stops_at_fifteen_minutes() {
    for (milliseconds, seconds) in [(0, 0), (4_001, 5), (3_600_000, 900)] {
        let (aws, sent) = send(vec![ok(json!({}))], Duration::from_millis(milliseconds)).await;
        assert_eq!((sent, &aws.only().json()["DelaySeconds"]), (Ok(()), &json!(seconds)));
    }
}

#[tokio::test]
async fn a_send_outlasts_a_lost_reply_but_not_an_outage() {
    let (aws, sent) = send(vec![Answer::hang_up(), ok(json!({}))], Duration::ZERO).await;
    assert_eq!((sent, aws.count()), (Ok(()), 2));

    let (aws, sent) = send(vec![error(400, "RequestThrottled")], Duration::ZERO).await;
    assert!(sent.unwrap_err().0.contains("RequestThrottled"));
    assert_eq!(aws.count(), 3);
}
