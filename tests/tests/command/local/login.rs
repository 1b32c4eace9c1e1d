//! `writ login`, `writ logout` and `writ issuers`.

use std::os::unix::fs::PermissionsExt;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::*;
use crate::sign_on::issuer::{CLIENT_ID, CLIENT_SECRET};
use crate::sign_on::{Company, location};

/// A command with no key, whose home is the shell's folder.
fn at_home(shell: &Shell, company: &Company, line: &str) -> Command {
    let mut command = shell.command(&company.public, line);
    command.env("HOME", shell.0.path()).env("BROWSER", "/bin/true");
    command
}

async fn run(shell: &Shell, company: &Company, line: &str) -> Ran {
    at_home(shell, company, line).output().await.unwrap().into()
}

/// Runs a login, and does the person's part at the address that it prints.
async fn log_in(shell: &Shell, company: &Company, line: &str, sub: &str) -> Ran {
    let mut child = at_home(shell, company, line).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.as_mut().unwrap()).lines();
    let page = loop {
        match lines.next_line().await.unwrap().expect("an address") {
            line if line.contains("/oauth/authorize") => break line,
            _ => {}
        }
    };
    let back = company.allow(&mut company.tab(), company.path(page.trim()), sub).await;
    let (origin, answer) = location(&back).split_once("/writ-login").unwrap();
    let command = Client::new(origin, "");
    assert_eq!(command.get("//writ-login?code=planted&state=guess").await.status, 400);
    assert_eq!(command.get(&format!("//writ-login{answer}")).await.status, 200);
    child.wait_with_output().await.unwrap().into()
}

fn saved_files(shell: &Shell) -> Vec<std::path::PathBuf> {
    let files = std::fs::read_dir(shell.0.path().join(".config/writ")).unwrap();
    files.map(|file| file.unwrap().path()).collect()
}

#[tokio::test]
async fn a_person_logs_in_votes_is_renewed_by_racing_commands_and_logs_out() {
    let (company, shell) = (Company::local().await, Shell::new());
    run(&shell, &company, "whoami").await.fails("sign in with `writ login`");
    log_in(&shell, &company, "login", "controller").await.says("controller@example.test");
    let [file] = &saved_files(&shell)[..] else { panic!("not one file") };
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    payment(&company.writ, json!({"requiresApproval": true})).await;
    let call = company.writ.agent.invoke("send", json!({"amount": 5})).await.parked();
    run(&shell, &company, &format!("approvals approve {}", text(&call["approvalId"]))).await.ok();
    company.writ.becomes(&call, json!({"approvers": ["controller@example.test"]})).await;

    let saved = || serde_json::from_str::<Value>(&std::fs::read_to_string(file).unwrap()).unwrap();
    let first = saved();
    std::fs::write(
        file,
        merged(first.clone(), json!({"usableUntil": "2020-01-01T00:00:00Z"})).to_string(),
    )
    .unwrap();
    for ran in join_all([(); 4].map(|()| run(&shell, &company, "--json whoami"))).await {
        has(
            &serde_json::from_str(ran.ok()).unwrap(),
            json!({"endUserId": "controller@example.test"}),
        );
    }
    let second = saved();
    assert_ne!(second["refreshToken"], first["refreshToken"]);

    run(&shell, &company, "logout").await.ok();
    run(&shell, &company, "whoami").await.fails("sign in with `writ login`");
    company
        .public
        .with_key(text(&second["accessToken"]))
        .get("/approvals")
        .await
        .fails(401, "AUTHENTICATION_FAILED");
}

#[tokio::test]
async fn the_bridge_uses_a_login_of_its_own() {
    let (company, shell) = (Company::local().await, Shell::new());
    run(&shell, &company, "mcp").await.fails("`writ login --mcp`");
    log_in(&shell, &company, "login --mcp", "clerk").await.ok();
    let mut bridge = at_home(&shell, &company, "mcp").stdin(Stdio::piped()).spawn().unwrap();
    let list = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).to_string();
    bridge.stdin.take().unwrap().write_all(list.as_bytes()).await.unwrap();
    Ran::from(bridge.wait_with_output().await.unwrap()).says("writ_status");
    run(&shell, &company, "whoami").await.fails("sign in with `writ login`");
}

#[tokio::test]
async fn the_root_key_declares_an_issuer_from_a_file_and_a_job_logs_in_with_its_jwt() {
    let (company, shell) = (Company::local().await, Shell::new());
    let (root, url) = (&company.writ.root, &company.issuer.server.origin);
    let file = format!(
        "issuer: {url}\nclientId: {CLIENT_ID}\naudience: jobs\nprincipalClaim: sub\ngrants:\n  - claims: {{ref: main}}\n    role: auditor\n"
    );
    shell.write("ci.yaml", file);
    shell.write("secret", CLIENT_SECRET);
    shell
        .run(root, "issuers put ci ci.yaml --client-secret < secret")
        .await
        .says("/oauth/signed-in/ci");
    shell.run(root, "issuers get ci > shown.json").await.ok();
    has(&shell.json(root, "issuers put ci shown.json").await, json!({"hasClientSecret": true}));
    shell.run(root, "issuers list").await.says("jobs");

    shell.write("token.jwt", company.issuer.jwt(json!({"aud": "jobs", "ref": "next"})) + "\n");
    run(&shell, &company, "login --jwt token.jwt")
        .await
        .fails("No grant of the issuer ci is for job");
    shell.write("token.jwt", company.issuer.jwt(json!({"aud": "jobs", "ref": "main"})) + "\n");
    run(&shell, &company, "login --jwt - < token.jwt").await.says("audit:read");
    run(&shell, &company, "audit list").await.says("issuer.created");
    shell.run(root, "issuers delete ci").await.ok();
    run(&shell, &company, "audit list").await.fails("lost its access");
}

#[tokio::test]
async fn a_gateway_cannot_have_a_person_sign_in_at_another() {
    let writ =
        Gateway::local_with(|options, _| options.public_url = "https://other.test".parse().ok())
            .await;
    let shell = Shell::new();
    let mut command = shell.command(&writ.agent.with_key(""), "login");
    let output = command.env("HOME", shell.0.path()).env("BROWSER", "/bin/true").output();
    Ran::from(output.await.unwrap()).fails("its address is https://other.test");
}
