//! Items and secrets go in and out of the emulator as AWS's own JSON, past Writ's adapters.

use std::sync::Arc;

use writ_aws::{Account, DynamoStore, SecretsVault};
use writ_engine::ports::{Clock, Key, Store, SystemClock, SystemKey, Vault};
use writ_tests::*;

use super::{read, recordings, story, to_record, write};

const SYSTEM: [SystemKey; 4] =
    [SystemKey::Root, SystemKey::Signing, SystemKey::Sealing, SystemKey::Session];

fn endpoint() -> String {
    std::env::var("WRIT_TEST_ENDPOINT").expect("run by infra/emulate")
}

async fn aws(target: &str, body: Value) -> Value {
    let request =
        Client::new(endpoint(), "").with_header("X-Amz-Target", target).request(Method::POST, "//");
    let reply = Reply::to(
        request.header("Content-Type", "application/x-amz-json-1.0").body(body.to_string()),
    )
    .await;
    assert_eq!(reply.status, 200, "{target}: {reply}");
    reply.body
}

async fn dynamo(operation: &str, body: Value) -> Value {
    aws(&format!("DynamoDB_20120810.{operation}"), body).await
}

async fn secrets(operation: &str, body: Value) -> Value {
    aws(&format!("secretsmanager.{operation}"), body).await
}

/// A table like the stack's, which the stack's own workers do not see.
async fn new_table() -> String {
    let like =
        dynamo("DescribeTable", json!({"TableName": std::env::var("WRIT_TEST_TABLE").unwrap()}))
            .await;
    let members = |of: &Value, names: &[&str]| -> Value {
        names.iter().map(|name| (*name, of[name].clone())).collect()
    };
    let index = |of| members(of, &["IndexName", "KeySchema", "Projection"]);
    let indexes: Value =
        like["Table"]["GlobalSecondaryIndexes"].as_array().unwrap().iter().map(index).collect();
    let name = format!("format-{:x}", SystemClock.random());
    let own = json!({"TableName": name, "BillingMode": "PAY_PER_REQUEST", "GlobalSecondaryIndexes": indexes});
    dynamo(
        "CreateTable",
        merged(members(&like["Table"], &["KeySchema", "AttributeDefinitions"]), own),
    )
    .await;
    name
}

fn account() -> Account {
    Account::emulated(&endpoint(), Duration::from_secs(60))
}

fn store(table: String) -> Arc<dyn Store> {
    Arc::new(DynamoStore::new(&account(), table))
}

fn vault(prefix: &str) -> Arc<dyn Vault> {
    let (system, clock) =
        (SYSTEM.map(|key| (key, format!("{prefix}/{key:?}"))), FakeClock::default());
    // A sealing key that was put a moment ago would not seal yet.
    clock.advance(Duration::from_hours(1));
    Arc::new(SecretsVault::new(&account(), prefix.into(), system.into(), Arc::new(clock)))
}

/// Records a story, and takes its secrets out of the emulator again.
async fn record() -> (Value, Value) {
    let (table, prefix) = (new_table().await, format!("format-{:x}", SystemClock.random() as u32));
    for key in SYSTEM {
        let value = format!("{:032x}", SystemClock.random());
        secrets(
            "CreateSecret",
            json!({"Name": format!("{prefix}/{key:?}"), "SecretString": value}),
        )
        .await;
    }
    let rotate = async || {
        let name = format!("{prefix}/{:?}", SystemKey::Sealing);
        let old = secrets("GetSecretValue", json!({"SecretId": name})).await;
        let both = format!("{:032x}\n{}", SystemClock.random(), text(&old["SecretString"]));
        secrets("PutSecretValue", json!({"SecretId": name, "SecretString": both})).await;
        vault(&prefix)
    };
    let answers = story::record(store(table.clone()), vault(&prefix), Arc::default(), rotate).await;
    let (filter, mut kept) = (json!([{"Key": "name", "Values": [prefix]}]), Vec::new());
    for name in
        column(&secrets("ListSecrets", json!({"Filters": filter})).await["SecretList"], "Name")
    {
        let found = secrets("GetSecretValue", json!({"SecretId": name})).await;
        kept.push(json!({"SecretId": name, "ClientRequestToken": found["VersionId"], "SecretString": found["SecretString"]}));
        secrets("DeleteSecret", json!({"SecretId": name, "ForceDeleteWithoutRecovery": true}))
            .await;
    }
    let items = dynamo("Scan", json!({"TableName": table})).await["Items"].take();
    (answers, json!({"prefix": prefix, "secrets": kept, "items": items}))
}

#[tokio::test]
#[ignore = "needs the emulator"]
async fn every_recorded_table_opens_and_goes_on() {
    if let Some(kept) = to_record("dynamodb") {
        let (answers, stored) = record().await;
        write(kept.join("answers.json"), &answers);
        write(kept.join("stored.json"), &stored);
    }
    for kept in recordings("dynamodb") {
        let (stored, table) = (read(kept.join("stored.json")), new_table().await);
        for secret in stored["secrets"].as_array().unwrap() {
            // The emulator takes a version's id from a put, but not from a creation.
            secrets("CreateSecret", json!({"Name": secret["SecretId"], "SecretString": "-"})).await;
            secrets("PutSecretValue", secret.clone()).await;
        }
        for item in stored["items"].as_array().unwrap() {
            dynamo("PutItem", json!({"TableName": table, "Item": item})).await;
        }
        story::check(
            store(table),
            vault(text(&stored["prefix"])),
            &read(kept.join("answers.json")),
        )
        .await;
    }
}

#[tokio::test]
#[ignore = "needs the emulator"]
async fn an_erased_value_is_not_in_the_stacks_table() {
    let (writ, marker) = (Gateway::start().await, "erased-from-the-table");
    crate::privacy::erasure::erase_a_whole_story(&writ, marker).await;
    let table = std::env::var("WRIT_TEST_TABLE").unwrap();
    let (mut scan, mut own) = (json!({"TableName": table}), 0);
    let store = store(table);
    while !scan.is_null() {
        let page = dynamo("Scan", scan.clone()).await;
        for item in page["Items"].as_array().unwrap() {
            assert!(!item.to_string().contains(marker), "{:.2000}", item.to_string());
            let key = Key::new(text(&item["p"]["S"]), text(&item["s"]["S"]));
            // The adapter reads a body that is stored compressed.
            if key.partition.contains(&writ.environment)
                && let Some(item) = store.get(&key).await.unwrap()
            {
                assert!(!item.body.contains(marker), "{item:?}");
                own += usize::from(item.body.contains("erasedAt"));
            }
        }
        scan = page
            .get("LastEvaluatedKey")
            .map(|key| merged(scan, json!({"ExclusiveStartKey": key})))
            .into();
    }
    assert_eq!(own, 4);
}
