//! A commit as a DynamoDB request.

use aws_sdk_dynamodb::error::BuildError;
use aws_sdk_dynamodb::types::ReturnValuesOnConditionCheckFailure::AllOld;
use aws_sdk_dynamodb::types::{self, TransactWriteItem};
use writ_engine::ports::{Commit, CommitError, Condition, Stamp, Write};

use super::layout::{self, Attributes, COUNT, EXPIRY, PARTITION, STAMP};
use super::{DynamoStore, outcome};

impl DynamoStore {
    /// A lone put or delete needs no transaction, which would cost twice as much.
    pub(super) async fn apply(&self, commit: &Commit) -> Result<(), CommitError> {
        match &*commit.writes {
            [] => Ok(()),
            [Write::Put(put)] => {
                let (condition, values) = expression(put.condition);
                let request = (self.writer.put_item().table_name(&self.table))
                    .set_item(Some(layout::record(put, commit.stamp)))
                    .set_condition_expression(condition)
                    .set_expression_attribute_values(values)
                    .return_values_on_condition_check_failure(AllOld);
                request.send().await.map(drop).map_err(|error| outcome::of_put(&error))
            }
            [Write::Delete { key, condition }] => {
                let (condition, values) = expression(*condition);
                let request = (self.writer.delete_item().table_name(&self.table))
                    .set_key(Some(layout::key(key)))
                    .set_condition_expression(condition)
                    .set_expression_attribute_values(values)
                    .return_values_on_condition_check_failure(AllOld);
                request.send().await.map(drop).map_err(|error| outcome::of_delete(&error))
            }
            writes => {
                let items = writes.iter().map(|write| self.part(write, commit.stamp));
                let items = items.collect::<Result<_, _>>();
                let items = items.map_err(|error| CommitError::Rejected(error.to_string()))?;
                let request = (self.writer.transact_write_items())
                    .set_transact_items(Some(items))
                    .client_request_token(format!("{:032x}", commit.stamp.0));
                request.send().await.map(drop).map_err(|error| outcome::of_transaction(&error))
            }
        }
    }

    fn part(&self, write: &Write, stamp: Stamp) -> Result<TransactWriteItem, BuildError> {
        let part = TransactWriteItem::builder();
        let part = match write {
            Write::Put(put) => {
                let (condition, values) = expression(put.condition);
                let put = (types::Put::builder().table_name(&self.table))
                    .set_item(Some(layout::record(put, stamp)))
                    .set_condition_expression(condition)
                    .set_expression_attribute_values(values)
                    .return_values_on_condition_check_failure(AllOld);
                part.put(put.build()?)
            }
            Write::Delete { key, condition } => {
                let (condition, values) = expression(*condition);
                let delete = (types::Delete::builder().table_name(&self.table))
                    .set_key(Some(layout::key(key)))
                    .set_condition_expression(condition)
                    .set_expression_attribute_values(values)
                    .return_values_on_condition_check_failure(AllOld);
                part.delete(delete.build()?)
            }
            Write::Add { key, amount, ceiling, expires_at } => {
                let (condition, bound) = room_for(*amount, *ceiling);
                let update = (types::Update::builder().table_name(&self.table))
                    .set_key(Some(layout::key(key)))
                    .condition_expression(condition)
                    .expression_attribute_values(":bound", layout::number(bound))
                    .expression_attribute_values(":amount", layout::number(*amount))
                    .return_values_on_condition_check_failure(AllOld);
                let update = match expires_at {
                    Some(time) => update
                        .update_expression(format!("SET {EXPIRY} = :expiry ADD {COUNT} :amount"))
                        .expression_attribute_values(":expiry", layout::number(time.as_second())),
                    None => {
                        update.update_expression(format!("REMOVE {EXPIRY} ADD {COUNT} :amount"))
                    }
                };
                part.update(update.build()?)
            }
        };
        Ok(part.build())
    }
}

fn expression(condition: Condition) -> (Option<String>, Option<Attributes>) {
    match condition {
        Condition::Always => (None, None),
        Condition::Absent => (Some(format!("attribute_not_exists({PARTITION})")), None),
        Condition::Stamped(stamp) => (
            Some(format!("{STAMP} = :stamp")),
            Some([(":stamp".into(), layout::stamp(stamp))].into()),
        ),
    }
}

/// A condition cannot add, so it compares the old count with a bound worked out here.
fn room_for(amount: i64, ceiling: u64) -> (String, i128) {
    let (amount, ceiling) = (i128::from(amount), i128::from(ceiling));
    if amount < 0 {
        (format!("{COUNT} >= :bound"), -amount)
    } else if amount <= ceiling {
        (format!("attribute_not_exists({COUNT}) OR {COUNT} <= :bound"), ceiling - amount)
    } else {
        // Never holds, but the reply still tells what the counter stands at.
        (format!("{COUNT} <= :bound"), ceiling - amount)
    }
}
