//! An environment that began in format 1 gives the same answers, and keeps as little, as a new one.

mod local {
    use std::sync::Arc;

    use writ_engine::ports::{Commit, Condition, Put, Write};
    use writ_engine::testing::{MemoryStore, MemoryVault};
    use writ_tests::*;

    use crate::connections::second_process;

    struct Deployment {
        writ: Gateway,
        store: Arc<MemoryStore>,
        ports: AllPorts,
    }

    impl Deployment {
        async fn start() -> Self {
            let (store, mut wired) = (Arc::<MemoryStore>::default(), None);
            let writ = Gateway::wired(|ports| {
                (ports.store, ports.vault) = (store.clone(), Arc::<MemoryVault>::default());
                wired = Some(ports.clone());
            })
            .await;
            Self { writ, store, ports: wired.unwrap() }
        }

        /// Takes from the heads and calls what format 1 did not store, and gives the operator's
        /// client at a process that starts on that.
        async fn upgrade(&self) -> Client {
            for item in self.store.items() {
                if ["head#", "call#"].iter().any(|kind| item.key.partition.starts_with(kind)) {
                    let put = Put {
                        key: item.key,
                        body: item.body.replace(r#","keyed":true"#, ""),
                        entries: Vec::new(),
                        expires_at: None,
                        condition: Condition::Always,
                    };
                    self.store.apply(&Commit::of(Write::Put(put))).unwrap();
                }
            }
            let settings = (*self.writ.services().base.settings).clone();
            second_process(self.ports.clone(), settings, self.writ.operator.key.clone()).await
        }
    }

    #[tokio::test]
    async fn the_filter_finds_a_mismatch_that_is_in_no_list_of_mismatches() {
        let old = Deployment::start().await;
        let writ = &old.writ;
        writ.action(json!({"verify": {"url": format!("{PROVIDER}/things"), "status": 404}})).await;
        let call = writ.agent.invoke("send", json!({})).await.ok();
        for _ in 0..6 {
            writ.advance(700).await;
        }
        writ.becomes(&call, json!({"readBack": "mismatch"})).await;
        writ.action(json!({"name": "plain", "governed": true})).await;
        writ.agent.invoke("plain", json!({})).await.ok();

        let found = old.upgrade().await.get("/actions/invocations?mismatched=true").await.ok();
        has(&found, json!([{"id": call["id"]}]));
    }

    #[tokio::test]
    async fn a_free_form_request_cannot_be_guessed_from_its_idempotency_key() {
        let stored_digest = async || {
            let old = Deployment::start().await;
            let (operator, asked) = (old.upgrade().await.once("k"), json!({"title": "Call Ann"}));
            let id = operator.post("/approvals", asked.clone()).await.created()["id"].take();
            has(&operator.post("/approvals", asked).await.created(), json!({"id": id}));
            let answers = old.store.items().into_iter().filter_map(|item| {
                serde_json::from_str::<Value>(&item.body)
                    .ok()
                    .filter(|it| it["data"]["answer"] == id)
            });
            let [answer] = &answers.collect::<Vec<_>>()[..] else { panic!("not one answer") };
            text(&answer["data"]["request"]).to_owned()
        };
        assert_ne!(stored_digest().await, stored_digest().await);
    }
}
