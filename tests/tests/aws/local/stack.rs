//! `template.yaml`, read as data. A tag is dropped, so `!GetAtt Table.Arn` reads as `Table.Arn`.

use std::sync::LazyLock;

use writ_tests::*;

pub const TEXT: &str = include_str!("../../../../template.yaml");
pub static TEMPLATE: LazyLock<Value> = LazyLock::new(|| serde_saphyr::from_str(TEXT).unwrap());

pub const FUNCTIONS: [&str; 6] = ["Manifest", "Invoke", "Approve", "Admin", "Dispatch", "Verify"];

pub fn properties(resource: &str) -> &'static Value {
    &TEMPLATE["Resources"][resource]["Properties"]
}

/// The resource that one of a function's own variables names.
pub fn variable(function: &str, name: &str) -> Option<&'static str> {
    properties(&format!("{function}Function"))["Environment"]["Variables"][name].as_str()
}

/// Where IAM takes one value or a list.
pub fn each(value: &Value) -> Vec<&str> {
    value.as_array().map_or_else(|| vec![text(value)], |list| list.iter().map(text).collect())
}
