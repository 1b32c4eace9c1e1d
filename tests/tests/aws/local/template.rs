use writ_api::Route;
use writ_aws::IndexLayout;
use writ_engine::ports::Index;
use writ_tests::*;

use super::stack::*;

fn line(route: &Route) -> String {
    // API Gateway writes `{rest+}` for axum's `{*rest}`.
    let path = match route.path.split_once("{*") {
        Some((start, rest)) => format!("{start}{{{}+}}", rest.trim_end_matches('}')),
        None => route.path.clone(),
    };
    let words = format!("{} {}", path.trim_start_matches("/api/{version}"), route.method);
    let name: String = (words.split(|letter: char| !letter.is_ascii_alphanumeric()))
        .filter(|word| !word.is_empty())
        .map(|word| word[..1].to_uppercase() + &word[1..].to_lowercase())
        .collect();
    format!(
        "  {name}: {{Type: AWS::ApiGatewayV2::Route, Properties: {{ApiId: !Ref Api, \
         RouteKey: \"{} {path}\", Target: !Sub \"integrations/${{{:?}}}\"}}}}",
        route.method, route.function
    )
}

#[test]
fn the_template_sends_each_route_to_its_function_and_has_no_other() {
    let mut wanted: Vec<_> = writ_api::routes().iter().map(line).collect();
    wanted.sort();
    let written = TEXT.lines().filter(|line| line.contains("{Type: AWS::ApiGatewayV2::Route"));
    let written: Vec<_> = written.map(str::to_owned).collect();
    let only_in = |these: &[String], those: &[String]| -> String {
        these.iter().filter(|line| !those.contains(line)).map(|line| format!("{line}\n")).collect()
    };
    let (add, remove) = (only_in(&wanted, &written), only_in(&written, &wanted));
    assert!(
        add.is_empty() && remove.is_empty(),
        "\nAdd these lines to the routes at the end of template.yaml:\n{add}\nRemove these:\n{remove}"
    );
}

#[test]
fn the_table_has_each_index_that_the_store_writes_and_projects_only_keys() {
    let index = |index| {
        let IndexLayout { name, partition, sort } = IndexLayout::from(index);
        json!({
            "IndexName": name,
            "KeySchema": [
                {"AttributeName": partition, "KeyType": "HASH"},
                {"AttributeName": sort, "KeyType": "RANGE"},
            ],
            "Projection": {"ProjectionType": "KEYS_ONLY"},
        })
    };
    assert_eq!(properties("Table")["GlobalSecondaryIndexes"], json!(Index::ALL.map(index)));
}

#[test]
fn no_function_outlives_what_the_sweep_and_the_queues_wait_for() {
    let timeout = TEMPLATE["Globals"]["Function"]["Timeout"].as_u64().unwrap();
    assert!(timeout <= 30);
    for function in FUNCTIONS {
        assert_eq!(properties(&format!("{function}Function")).get("Timeout"), None);
    }
    for queue in ["DispatchQueue", "VerifyQueue"] {
        assert!(properties(queue)["VisibilityTimeout"].as_u64().unwrap() >= 6 * timeout);
    }
}

#[test]
fn the_table_and_the_keys_outlive_the_stack() {
    for name in ["Table", "RootKey", "SigningKey", "SealingKey", "SessionKey"] {
        let kept =
            json!({"DeletionPolicy": "RetainExceptOnCreate", "UpdateReplacePolicy": "Retain"});
        has(&TEMPLATE["Resources"][name], kept);
    }
}
