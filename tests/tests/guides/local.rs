//! The pages that start a gateway of their own, or need the whole of one.

use writ_tests::*;

use super::reader::Reader;
use crate::sign_on::issuer::CLIENT_SECRET;
use crate::sign_on::{Company, location};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
/// A call has its outcome a moment before it is read back. No person is quick enough to see that,
/// but this reader is, so it waits for the read-back too.
const UNHURRIED: (&str, &str) = (
    "writ calls wait inv_…",
    "writ calls wait inv_… && timeout 120 sh -c 'until writ calls get inv_… | grep -q confirmed; do sleep 0.1; done'",
);

#[tokio::test]
async fn the_readme_goes_from_a_rule_to_a_receipt() {
    let mut sections = include_str!("../../../README.md").split("\n## ");
    let example = sections.find(|section| section.starts_with("From a rule to a receipt")).unwrap();
    let mut reader = Reader::alone();
    reader.follow("```sh\nwrit serve --demo\n```", &[]).await;
    reader.follow(example, &[UNHURRIED]).await;
    reader.saw(&["confirmed", "demo-approver", "impact_limit_exceeded"]);
}

#[tokio::test]
#[ignore = "run by tests/clients/run"]
async fn a_first_agent_in_python_gets_its_refund_and_meets_its_limit() {
    let pinned = include_str!("../../../infra/tools/agents.txt");
    let package = pinned.lines().find(|line| line.starts_with("pydantic-ai")).unwrap();
    let install = format!("python3 -m venv .venv\n.venv/bin/pip install '{package}'");
    let installed = format!("ln -s '{ROOT}/.tools/agents' .venv");
    first_agent(include_str!("../../../docs/guides/first-agent-python.md"), &install, &installed)
        .await;
}

#[tokio::test]
#[ignore = "run by tests/clients/run"]
async fn a_first_agent_in_typescript_gets_its_refund_and_meets_its_limit() {
    let pinned: Value = serde_json::from_str(include_str!("../../clients/package.json")).unwrap();
    let packages = ["ai", "@ai-sdk/mcp"]
        .map(|name| format!("{name}@{}", text(&pinned["devDependencies"][name])));
    let install = format!("npm init --yes\nnpm install {}", packages.join(" "));
    let installed = format!("ln -s '{ROOT}/tests/clients/node_modules' .");
    let page = include_str!("../../../docs/guides/first-agent-typescript.md");
    first_agent(page, &install, &installed).await;
}

/// Follows a page with the packages that are already installed, at the versions that it names.
async fn first_agent(page: &str, install: &str, installed: &str) {
    let mut reader = Reader::alone();
    reader.follow(page, &[(install, installed), UNHURRIED]).await;
    reader.saw(&["pending_approval", "confirmed", "demo-approver", "refunds-per-agent\\\""]);
}

#[tokio::test]
async fn the_setup_gives_the_root_key_that_the_other_guides_need() {
    let mut reader = Reader::alone();
    reader.follow(include_str!("../../../docs/guides/setup.md"), &[]).await;
    reader.saw(&["default"]);
}

#[tokio::test]
async fn an_employee_asks_for_a_refund_and_finance_approves_it_with_no_key() {
    let company = Company::local().await;
    let declare =
        format!("echo {CLIENT_SECRET} | WRIT_KEY=$ROOT_KEY writ issuers put {}", company.name);
    let swaps = [
        ("https://id.example.com", &*company.issuer.server.origin),
        ("https://shop.example.com", &*company.writ.provider.origin),
        ("WRIT_KEY=$ROOT_KEY writ issuers put company", &*declare),
        ("@example.com", "@example.test"),
    ];
    let mut people = ["clerk", "controller"].into_iter();
    let browser = async |line: &str| {
        if line.contains("/oauth/authorize") {
            let (page, person) = (company.path(line.trim()), people.next().unwrap());
            let back = company.allow(&mut company.tab(), page, person).await;
            let (origin, answer) = location(&back).split_once("/writ-login").unwrap();
            let reply = Client::new(origin, "").get(&format!("//writ-login{answer}")).await;
            assert_eq!(reply.status, 200);
        }
    };
    let mut reader = Reader::at(&company.writ.root);
    let page = include_str!("../../../docs/guides/sign-on.md");
    reader.follow_with_browser(page, &swaps, browser).await;

    assert_eq!(company.writ.provider.only().json(), json!({"amount": 2500}));
}

#[tokio::test]
async fn a_production_gateway_is_protected_backed_up_and_checked() {
    let provider = Provider::start().await;
    let open = format!("--allow-egress {}", provider.origin.trim_start_matches("http://"));
    let webhook = format!("echo {}/events | writ webhooks create", provider.origin);
    let swaps = [
        ("--public-url https://writ.example.com", &*open),
        ("export WRIT_URL=https://writ.example.com\n", ""),
        ("127.0.0.1:9464", "127.0.0.1:0"),
        ("/var/lib/writ", "data"),
        ("/backups/", ""),
        ("https://shop.example.com", &*provider.origin),
        ("shop.example.com", "127.0.0.1"),
        ("writ webhooks create", &*webhook),
    ];
    let mut reader = Reader::alone();
    reader.follow(include_str!("../../../docs/guides/production.md"), &swaps).await;

    reader.saw(&["shop.refund", "waits for approval"]);
    let refunds = provider.writes().into_iter().filter(|write| write.target == "/refunds");
    assert_eq!(refunds.map(|write| write.json()).collect::<Vec<_>>(), [json!({"amount": 500})]);
}
