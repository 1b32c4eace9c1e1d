use std::time::Duration;

use serde_json::{Value, json};
use writ_domain::invocation::{Grade, PreviewRequest, Status};

use super::{Fixture, command};
use crate::calls::{Call, CallFilter, Invoke};
use crate::ports::Sent;
use crate::{Error, PageRequest, Result};

async fn with_action(fields: Value) -> Fixture {
    let fixture = Fixture::new().await;
    fixture.action(fields).await;
    fixture
}

async fn invoke(fixture: &Fixture, invoke: Invoke) -> Result<Call> {
    fixture.invoking().invoker.invoke(&fixture.permit(&fixture.agent).await, invoke).await
}

/// Makes a call that the provider does not answer, and gives its id.
async fn unknown(fixture: &Fixture) -> String {
    fixture.provider.then(Sent::Unknown("the connection was reset".into()));
    fixture.call(json!({})).await.unwrap().record.id.to_string()
}

#[tokio::test]
async fn a_call_that_needs_approval_is_parked_unsent() {
    let fixture = Fixture::new().await;
    let call = fixture.parked(json!({})).await;
    assert_eq!(fixture.status(&call).await, Status::PendingApproval);
    assert!(fixture.provider.requests().is_empty());
}

#[tokio::test]
async fn an_idempotency_key_stands_for_one_input_and_one_sending() {
    let fixture = with_action(json!({})).await;
    let keyed = async |input| {
        let plain = Invoke::plain("send".into(), input);
        invoke(&fixture, Invoke { idempotency_key: Some("k".into()), ..plain }).await
    };
    let (first, repeat) = (keyed(json!({})).await.unwrap(), keyed(json!({})).await.unwrap());
    assert_eq!((repeat.record.id, repeat.is_repeat), (first.record.id, true));
    assert_eq!(keyed(json!({"other": 1})).await.err(), Some(Error::KeyReuse));
    assert_eq!(fixture.provider.requests().len(), 1);
}

#[tokio::test]
async fn a_preview_sends_nothing_and_vouches_only_for_its_own_input() {
    let fixture = with_action(json!({})).await;
    let (agent, asked) = (fixture.permit(&fixture.agent).await, json!({"input": {"n": 1}}));
    let preview = fixture.invoking().previews.create(&agent, "send", command(asked)).await.unwrap();
    let confirm = async |input| {
        let mut confirming = Invoke::plain("send".into(), input);
        confirming.request.links.preview_id = Some(preview.id);
        invoke(&fixture, confirming).await
    };
    assert!(matches!(confirm(json!({"n": 2})).await, Err(Error::Conflict(_))));
    assert!(fixture.provider.requests().is_empty());
    assert!(confirm(json!({"n": 1})).await.is_ok());
}

#[tokio::test]
async fn the_log_filters_calls_and_hides_them_from_other_agents() {
    let fixture = with_action(json!({})).await;
    let (log, id) = (fixture.invoking().log, unknown(&fixture).await);
    fixture.call(json!({})).await.unwrap();
    let filter = CallFilter { status: Some(Status::Unknown), ..CallFilter::default() };
    let page = log.list(&fixture.may().await, &filter, &PageRequest::first(10)).await.unwrap();
    assert_eq!(
        Vec::from_iter(page.items.iter().map(|(_, call)| call.record.id.to_string())),
        [&*id]
    );

    let other = fixture.key(json!({"name": "other", "role": "agent"})).await;
    let read = async |key| log.get(&fixture.caller(key).await, &id, Duration::ZERO).await;
    assert!(read(&fixture.agent).await.is_ok());
    assert!(matches!(read(&other).await, Err(Error::MissingScope(_))));
}

#[tokio::test]
async fn an_unknown_call_is_resolved_once_and_not_by_its_caller() {
    let fixture = with_action(json!({})).await;
    let (investigations, id) = (fixture.invoking().investigations, unknown(&fixture).await);
    let resolution = command(json!({"outcome": "failed", "evidence": "Asked the provider."}));
    let resolve = async |key| {
        let call = investigations.resolve(&fixture.permit(key).await, &id, &resolution).await?;
        Ok(call.record.state().status())
    };
    let own = fixture.key(json!({"name": "agent", "scopes": ["actions:resolve"]})).await;
    assert!(matches!(resolve(&own).await, Err(Error::Forbidden(_))));
    assert_eq!(resolve(&fixture.operator).await, Ok(Status::Failed));
    assert!(matches!(resolve(&fixture.operator).await, Err(Error::Conflict(_))));
}

#[tokio::test]
async fn a_read_back_confirms_an_unknown_call_only_when_it_matches() {
    let verify = json!({
        "url": "https://api.example.com/things/{{invocation.id}}",
        "status": 200,
        "match": [{"path": "done", "equals": true}],
        "delaySeconds": 60,
    });
    let fixture = with_action(json!({"verify": verify})).await;
    let (read_backs, id) = (fixture.invoking().read_backs, unknown(&fixture).await);
    for (done, grade) in [(false, Grade::Unknown), (true, Grade::Confirmed)] {
        fixture.provider.reply(200, json!({"done": done}));
        let call = read_backs.reconcile(&fixture.caller(&fixture.agent).await, &id).await.unwrap();
        assert_eq!(call.record.grade(), Some(grade));
    }
}

#[tokio::test]
async fn a_call_whose_provider_takes_no_idempotency_key_is_not_replayed() {
    let fixture = with_action(json!({})).await;
    let id = unknown(&fixture).await;
    let replayed = fixture.invoking().replays.replay(&fixture.may().await, &id).await;
    assert!(matches!(replayed, Err(Error::Conflict(why)) if why.contains("idempotency key")));
    assert_eq!(fixture.provider.requests().len(), 1);
}

#[tokio::test]
async fn only_a_public_action_is_called_without_a_key_and_it_leaves_no_record() {
    let fixture = Fixture::new().await;
    let private = fixture.action(json!({"method": "GET"})).await;
    let public = json!({"name": "open", "method": "GET", "metadata": {"requiredScope": null}});
    let public = fixture.action(public).await;
    let (calls, revision) = (fixture.invoking().public_calls, fixture.revision().await);
    let stored = fixture.store.items();
    let refused = calls.invoke(&revision, &private, json!({}).into()).await;
    assert!(matches!(refused, Err(Error::Unauthenticated(_))));
    calls.invoke(&revision, &public, json!({}).into()).await.unwrap();
    assert_eq!((fixture.provider.requests().len(), fixture.store.items()), (1, stored));
}

#[tokio::test]
async fn a_snapshot_leaves_out_a_read_that_needs_approval() {
    let fixture = Fixture::new().await;
    for name in ["open", "gated"] {
        let metadata = json!({"snapshotInclude": true, "snapshotKey": format!("shop.{name}")});
        fixture.action(json!({"name": name, "method": "GET", "metadata": metadata})).await;
    }
    fixture.policy(json!({"matchActionName": "gated"})).await;
    fixture.provider.reply(200, json!({"stock": 3}));
    let snapshot = fixture.invoking().snapshots.take(&fixture.caller(&fixture.agent).await).await;
    let snapshot = serde_json::to_value(snapshot.unwrap()).unwrap();
    assert_eq!(snapshot["data"], json!({"shop": {"open": {"stock": 3}}}));
    assert_eq!(snapshot["errors"][0]["action"], "gated");
}

#[tokio::test]
async fn a_preview_past_its_retention_is_gone_though_the_store_still_has_it() {
    for (fields, kept_for) in [(json!({}), 86_400), (json!({"dataTtlSeconds": 3600}), 3600)] {
        let fixture = with_action(fields).await;
        let (previews, agent) = (fixture.invoking().previews, fixture.permit(&fixture.agent).await);
        let request = PreviewRequest { input: json!({}).into(), ttl_seconds: 900, run_id: None };
        let id = previews.create(&agent, "send", request).await.unwrap().id.to_string();
        fixture.clock.advance(Duration::from_secs(kept_for));
        assert!(previews.get(&agent, &id).await.is_ok());
        fixture.clock.advance(Duration::from_secs(900));
        assert!(matches!(previews.get(&agent, &id).await, Err(Error::NotFound(_))));
    }
}
