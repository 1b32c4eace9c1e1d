//! The store on one DynamoDB table. A `get` or a `commit` is one request.

mod commit;
mod layout;
mod outcome;
mod query;

use async_trait::async_trait;
use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::config::retry::RetryConfig;
pub use layout::IndexLayout;
use writ_engine::ports::{
    Commit, CommitError, Index, Item, Key, Listed, Range, Store, Unavailable,
};

use crate::account::{Account, unavailable};

pub struct DynamoStore {
    table: String,
    reader: Client,
    /// Never retries. A repeat hidden here could fail against its own first try, or end in an error
    /// that says "nothing was applied" after something was.
    writer: Client,
}

impl DynamoStore {
    pub fn new(account: &Account, table: String) -> Self {
        let reader = Client::new(&account.0);
        let once = reader.config().to_builder().retry_config(RetryConfig::disabled());
        Self { table, writer: Client::from_conf(once.build()), reader }
    }
}

#[async_trait]
impl Store for DynamoStore {
    async fn get(&self, key: &Key) -> Result<Option<Item>, Unavailable> {
        if key.partition.len() > layout::LONGEST_PARTITION || key.sort.len() > layout::LONGEST_SORT
        {
            return Ok(None);
        }
        let get = self.reader.get_item().table_name(&self.table).set_key(Some(layout::key(key)));
        let found = get.consistent_read(true).send().await;
        let found = found.map_err(|error| unavailable("GetItem", &error))?;
        found.item().map(layout::read_item).transpose()
    }

    async fn range(&self, range: &Range) -> Result<Vec<Item>, Unavailable> {
        self.query(None, range, layout::read_item).await
    }

    async fn index(&self, index: Index, range: &Range) -> Result<Vec<Listed>, Unavailable> {
        let index = IndexLayout::from(index);
        let listed = |entry: &layout::Attributes| {
            let sort = layout::read_text(entry, index.sort)?;
            Ok(Listed { sort, key: layout::read_key(entry)? })
        };
        self.query(Some(index), range, listed).await
    }

    async fn commit(&self, commit: &Commit) -> Result<(), CommitError> {
        self.apply(commit).await
    }

    fn shards(&self) -> u8 {
        8
    }
}
