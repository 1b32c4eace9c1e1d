//! What a failed write means. "Nothing was applied" is said only where DynamoDB says so.

use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_dynamodb::operation::delete_item::DeleteItemError;
use aws_sdk_dynamodb::operation::put_item::PutItemError;
use aws_sdk_dynamodb::operation::transact_write_items::TransactWriteItemsError;
use aws_sdk_dynamodb::types::CancellationReason;
use writ_engine::ports::CommitError;

use super::layout::{self, Attributes};
use crate::account::unavailable;

pub(super) fn of_put(error: &SdkError<PutItemError>) -> CommitError {
    match error.as_service_error() {
        Some(PutItemError::ConditionalCheckFailedException(failed)) => unmet(0, failed.item()),
        _ => of_request("PutItem", error),
    }
}

pub(super) fn of_delete(error: &SdkError<DeleteItemError>) -> CommitError {
    match error.as_service_error() {
        Some(DeleteItemError::ConditionalCheckFailedException(failed)) => unmet(0, failed.item()),
        _ => of_request("DeleteItem", error),
    }
}

pub(super) fn of_transaction(error: &SdkError<TransactWriteItemsError>) -> CommitError {
    match error.as_service_error() {
        Some(TransactWriteItemsError::TransactionCanceledException(cancelled)) => {
            of_cancellation(cancelled.cancellation_reasons())
        }
        _ => of_request("TransactWriteItems", error),
    }
}

/// The first write with a reason decides. A failed condition behind a conflict is not reported,
/// since the conflict may hide an earlier one: a repeated call must not look like a full limit.
fn of_cancellation(reasons: &[CancellationReason]) -> CommitError {
    for (write, reason) in reasons.iter().enumerate() {
        return match reason.code() {
            None | Some("None") => continue,
            Some("ConditionalCheckFailed") => unmet(write, reason.item()),
            Some("TransactionConflict" | "ThrottlingError" | "ProvisionedThroughputExceeded") => {
                CommitError::Conflict
            }
            Some(code) => CommitError::Rejected(format!(
                "write {write}: {code}: {}",
                reason.message().unwrap_or_default()
            )),
        };
    }
    CommitError::Conflict
}

fn unmet(write: usize, found: Option<&Attributes>) -> CommitError {
    match found.filter(|item| !item.is_empty()).map(layout::read_item).transpose() {
        Ok(found) => CommitError::ConditionFailed { write, found },
        Err(error) => CommitError::Rejected(error.0),
    }
}

fn of_request<E>(operation: &str, error: &SdkError<E>) -> CommitError
where
    E: ProvideErrorMetadata + std::error::Error + 'static,
{
    let refused = error.raw_response().is_some_and(|reply| reply.status().is_client_error());
    let cause = unavailable(operation, error).0;
    match error.code() {
        Some(
            "TransactionConflictException"
            | "ProvisionedThroughputExceededException"
            | "RequestLimitExceeded"
            | "ThrottlingException",
        ) => CommitError::Conflict,
        // An earlier try of this very commit is still running, or has run.
        Some("TransactionInProgressException" | "IdempotentParameterMismatchException") => {
            CommitError::Indeterminate(cause)
        }
        Some(_) if refused => CommitError::Rejected(cause),
        _ => CommitError::Indeterminate(cause),
    }
}
