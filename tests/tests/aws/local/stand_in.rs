//! A loopback stand-in for AWS, for the replies that the emulator never gives.

use writ_aws::Account;
use writ_tests::*;

/// Gives `answers` in turn, and the last from then on.
pub async fn stand_in(answers: impl IntoIterator<Item = Answer>) -> (Provider, Account) {
    let provider = Provider::start().await;
    let mut answers: Vec<_> = answers.into_iter().collect();
    provider
        .answer(move |_| if answers.len() > 1 { answers.remove(0) } else { answers[0].clone() });
    let account = Account::emulated(&provider.origin, Duration::from_secs(60));
    (provider, account)
}

pub fn ok(body: Value) -> Answer {
    Answer::json(200, body)
}

pub fn error(status: u16, code: &str) -> Answer {
    error_with(status, code, json!({}))
}

pub fn error_with(status: u16, code: &str, fields: Value) -> Answer {
    Answer::json(status, merged(json!({"__type": format!("com.amazonaws#{code}")}), fields))
}

pub fn operations(provider: &Provider) -> Vec<String> {
    let name = |request: &Received| {
        request.header("x-amz-target").unwrap().rsplit('.').next().unwrap().to_owned()
    };
    provider.received().iter().map(name).collect()
}
