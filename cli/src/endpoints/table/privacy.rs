//! The commands for masks and erasures.

use super::Flow::*;
use super::Kind::*;
use super::{Endpoint, Members, field};

const ERASURE: Members = &[
    "id",
    "status",
    "endUser=endUserId",
    "erasedCalls",
    "erasedRequests",
    "erasedPreviews",
    "erasedConnections",
    "openCalls",
    "openRequests",
    "completedAt",
];
const ERASURES: Members =
    &["id", "status", "endUser=endUserId", "calls=erasedCalls", "requestedBy", "createdAt"];

#[rustfmt::skip]
pub fn rows() -> Vec<Endpoint> {
    let row = Endpoint::new;
    vec![
        row("mask get", "GET masks/default", Record(&[]), "Show what is masked in every call"),
        row("mask set", "PUT masks/default", Record(&[]), "Set what is masked in every call, replacing the earlier mask")
            .fields([
                field("detect", Many, "The kinds of data to mask wherever they appear: card, iban, ssn or email"),
                field("input", Many, "A field to mask in every call's input, as a dotted path"),
                field("output", Many, "A field to mask in every reply, as a dotted path"),
            ])
            .examples(&["writ mask set --detect card,iban,ssn", "writ mask set --detect card --input tax_id --output customer.tax_id"]),
        row("mask delete", "DELETE masks/default", Done("Deleted"), "Remove this mask. Each action's own mask still applies"),
        row("erase", "POST erasures", Record(ERASURE), "Permanently erase the data of some calls or of an end user")
            .fields([
                field("invocationIds", Many, "The ids of the calls to erase").flag("call").positional().optional(),
                field("endUserId", Text, "Erase all of this end user's calls and connected accounts").flag("end-user"),
            ])
            .details("This erases the calls' inputs, replies, lookups and notes, and cannot be undone. It needs the scope calls:erase, which no role includes.")
            .examples(&["writ erase --end-user cus_42", "writ erase $ID"]),
        row("erasures list", "GET erasures", Newest(ERASURES), "List erasures, newest first"),
        row("erasures get", "GET erasures/{ID}", Record(ERASURE), "Show an erasure, and which calls it waits for"),
    ]
}
