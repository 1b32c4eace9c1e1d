//! The console in headless Chromium. `.ci/browser` installs that and runs these.

mod local {
    use std::os::unix::fs::MetadataExt;
    use std::process::Stdio;

    use tempfile::TempDir;
    use tokio::io::{AsyncBufReadExt, BufReader};
    use tokio::process::{Child, Command};

    use super::super::*;

    const FLAGS: [&str; 9] = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        // With a pipe, Chromium ends when its driver does, even after a failure.
        "--remote-debugging-pipe",
    ];

    /// A phone's browser, 375 pixels wide.
    struct Phone {
        session: Client,
        origin: String,
        _process: Child,
        _profile: TempDir,
    }

    impl Phone {
        /// Opens `path`, and signs in when it is asked to.
        async fn sign_in(person: &Client, path: &str) -> Self {
            let mut process = Command::new("chromedriver")
                .arg("--port=0")
                .stdout(Stdio::piped())
                .kill_on_drop(true)
                .spawn()
                .expect("chromedriver is on PATH");
            let mut lines = BufReader::new(process.stdout.as_mut().unwrap()).lines();
            let port = loop {
                let line = lines.next_line().await.unwrap().expect("chromedriver starts");
                if line.contains("successfully") {
                    break between(&line, "on port ", ".").to_owned();
                }
            };
            let (profile, mut flags) = (TempDir::new().unwrap(), FLAGS.map(String::from).to_vec());
            flags.push(format!("--user-data-dir={}", profile.path().display()));
            if profile.path().metadata().unwrap().uid() == 0 {
                flags.push("--no-sandbox".into());
            }
            let screen = json!({"deviceMetrics": {"width": 375, "height": 740, "touch": false}});
            let options = json!({"args": flags, "mobileEmulation": screen});
            let driver = Client::new(format!("http://127.0.0.1:{port}"), "");
            let wanted = json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": options}}});
            let started = driver.post("//session", wanted).await;
            assert_eq!(started.status, 200, "{started}");
            let id = text(&started.body["value"]["sessionId"]);
            let session = Client::new(format!("{}/session/{id}", driver.url), "");
            let origin = person.url.clone();
            let phone = Self { session, origin, _process: process, _profile: profile };
            phone.open(path).await;
            phone.fill("key", &person.key).await;
            phone.click("button").await;
            phone.find(".account").await;
            phone
        }

        /// A WebDriver command. It is tried again while a page is on its way.
        async fn command(&self, path: &str, body: Value) -> Value {
            eventually(async || match self.session.post(&format!("//{path}"), body.clone()).await {
                reply if reply.status == 200 => Ok(reply.body["value"].clone()),
                reply => Err(reply),
            })
            .await
        }

        async fn open(&self, path: &str) {
            self.command("url", json!({"url": format!("{}{path}", self.origin)})).await;
        }

        /// The path of an element's commands.
        async fn find(&self, selector: &str) -> String {
            let query = json!({"using": "css selector", "value": selector});
            let found = self.command("element", query).await;
            format!("element/{}", text(found.as_object().unwrap().values().next().unwrap()))
        }

        async fn click(&self, selector: &str) {
            self.command(&(self.find(selector).await + "/click"), json!({})).await;
        }

        async fn fill(&self, name: &str, words: &str) {
            let field = self.find(&format!("[name={name}]")).await;
            self.command(&(field + "/value"), json!({"text": words})).await;
        }

        async fn evaluate(&self, expression: &str) -> Value {
            let script = json!({"script": format!("return {expression}"), "args": []});
            self.command("execute/sync", script).await
        }

        /// Waits, without reloading.
        async fn sees(&self, words: &str) {
            eventually(async || match self.evaluate("document.body?.innerText ?? ''").await {
                page if text(&page).contains(words) => Ok(()),
                page => Err(format!("no {words:?} in {page}")),
            })
            .await;
        }
    }

    #[tokio::test]
    #[ignore = "needs Chromium"]
    async fn an_approver_watches_the_inbox_approves_and_denies() {
        let writ = Gateway::local().await;
        let phone = Phone::sign_in(&writ.approver, "/console/approvals").await;
        phone.sees("Nothing is waiting").await;
        assert_eq!(phone.evaluate("document.cookie").await, "");
        writ.policy(json!({"requiredApprovals": 2})).await;
        let call = park(&writ, json!({"amount": 2500})).await;
        phone.sees("25.00 USD").await;
        phone.click(".rows a").await;
        phone.fill("note", "Checked the order.").await;

        // Another's vote arrives while the note is being written, and the note stays.
        writ.person("second", "approver").await.approve(&call).await.ok();
        phone.sees("1 of 2 approvals").await;
        phone.click("[value=approve]").await;
        phone.sees("Acknowledged").await;
        phone.sees("Checked the order.").await;

        let refused = park(&writ, json!({"amount": 9900})).await;
        phone.open(&approval_page(&refused)).await;
        // By keyboard: Tab leads from the note to Deny, and Enter presses it.
        phone.fill("note", "Too much.\u{e004}\u{e007}").await;
        phone.sees("The call was never sent.").await;
        has(&writ.current(&refused).await, json!({"error": "Denied by approver: Too much."}));
        assert_eq!(writ.provider.only().json(), json!({"amount": 2500}));

        phone.open("/console/approvals").await;
        writ.revoke(&writ.approver).await;
        phone.sees("API key").await;
    }

    #[tokio::test]
    #[ignore = "needs Chromium"]
    async fn an_operator_follows_a_link_resolves_the_call_and_halts() {
        let writ = Gateway::local().await;
        let call = lose(&writ, Value::Null).await;
        let phone = Phone::sign_in(&writ.operator, &call_page(&call)).await;
        phone.click("[value=succeeded]").await;
        phone.fill("evidence", "It is on the statement.").await;
        phone.click("[value=resolve]").await;
        phone.sees("Resolved by operator").await;
        has(&writ.current(&call).await, json!({"status": "succeeded", "grade": "acknowledged"}));

        phone.open("/console").await;
        phone.click("[popovertarget=halt]").await;
        phone.fill("reason", "A drill\u{e007}").await;
        phone.sees("was halted").await;
        has(&writ.agent.get("/environment").await.ok(), json!({"haltedReason": "A drill"}));
    }

    #[tokio::test]
    #[ignore = "needs Chromium"]
    async fn markup_stays_text_and_every_page_fits_a_phone() {
        let writ = Gateway::local().await;
        let (chief, pages) = plant_markup(&writ).await;
        let phone = Phone::sign_in(&chief, "/console").await;
        for path in pages {
            phone.open(&path).await;
            phone.sees("<img src=x id=planted>").await;
            let found = "[document.querySelectorAll('#planted, body script').length, \
                         document.title === 'ran', document.documentElement.scrollWidth]";
            assert_eq!(phone.evaluate(found).await, json!([0, false, 375]), "{path}");
        }
    }
}
