//! Another program holds the database's write lock for a while.

mod local {
    use std::sync::Arc;

    use rusqlite::Connection;
    use tempfile::{TempDir, tempdir};
    use writ_engine::ports::{Maintenance, Statistic};
    use writ_local::{DataFolder, SqliteStore};
    use writ_tests::*;

    struct Database {
        store: Arc<SqliteStore>,
        data: TempDir,
    }

    impl Database {
        async fn behind_a_gateway() -> (Gateway, Self) {
            let data = tempdir().unwrap();
            let folder = DataFolder::open(data.path()).unwrap();
            let store = Arc::new(SqliteStore::open(&folder).unwrap());
            (Gateway::wired(|ports| ports.store = store.clone()).await, Self { store, data })
        }

        fn connect(&self) -> Connection {
            Connection::open(self.data.path().join("writ.db")).unwrap()
        }

        /// Dropping the connection unlocks it.
        fn lock(&self) -> Connection {
            let connection = self.connect();
            connection.execute_batch("BEGIN IMMEDIATE").unwrap();
            connection
        }

        async fn refuses_a_write(&self) {
            let failed = |its: &Statistic| its.name == "failures" && its.count > 0;
            eventually(async || {
                self.store.statistics().iter().any(failed).then_some(()).ok_or("none failed")
            })
            .await;
        }
    }

    #[tokio::test]
    async fn a_write_that_was_answered_meanwhile_is_recorded_as_it_went() {
        let (writ, database) = Database::behind_a_gateway().await;
        writ.action(json!({"impact": cents()})).await;
        let gate = Gate::default();
        writ.provider.always(Answer::json(200, json!({"id": "r1"})).behind(&gate));
        let (reply, ()) = tokio::join!(writ.agent.invoke("send", json!({"amount": 1})), async {
            writ.provider.wait_for(1).await;
            let _lock = database.lock();
            gate.open();
            database.refuses_a_write().await;
        });
        has(
            &writ.current(&reply.ok()).await,
            json!({"status": "succeeded", "output": {"id": "r1"}}),
        );
    }

    #[tokio::test]
    async fn the_server_is_not_ready_meanwhile() {
        let (writ, database) = Database::behind_a_gateway().await;
        let lock = database.lock();
        writ.agent.get("//readyz").await.fails(503, "SERVICE_UNAVAILABLE");
        drop(lock);
        writ.agent.until_ready().await;
    }

    #[tokio::test]
    async fn a_read_that_was_answered_meanwhile_stays_readable_and_reaches_the_database() {
        let (writ, database) = Database::behind_a_gateway().await;
        writ.action(json!({"method": "GET"})).await;
        let lock = database.lock();
        let call = writ.agent.invoke("send", json!({})).await.ok();
        database.refuses_a_write().await;
        has(&writ.current(&call).await, json!({"status": "succeeded"}));
        drop(lock);
        writ.operator.until("/actions/invocations", json!([{"id": call["id"]}])).await;
    }
}
