//! How an item is laid out. DynamoDB bills for attribute names too, so they are short.

use std::collections::HashMap;

use aws_sdk_dynamodb::primitives::Blob;
use aws_sdk_dynamodb::types::AttributeValue;
use writ_engine::ports::{Index, Item, Key, MAX_BODY_SIZE, Put, Stamp, Unavailable};

use super::compression;

pub(super) type Attributes = HashMap<String, AttributeValue>;

pub(super) const PARTITION: &str = "p";
pub(super) const SORT: &str = "s";
pub(super) const STAMP: &str = "v";
pub(super) const BODY: &str = "b";
pub(super) const COUNT: &str = "c";
pub(super) const EXPIRY: &str = "t";

/// DynamoDB refuses longer keys even in a read.
pub(super) const MAX_PARTITION_LENGTH: usize = 2048;
pub(super) const MAX_SORT_LENGTH: usize = 1024;

/// The bytes of an item that one write unit pays for.
const WRITE_UNIT_SIZE: usize = 1024;
/// The kinds of item that every call writes. Any other stays text, which every release can read.
const COMPRESSED_KINDS: [&str; 2] = ["call#", "blob#"];

/// A global secondary index, which the table must have. It projects only keys, and holds only the
/// items that have its attributes. Sharing the table's sort key keeps a small call's claim under 1 KiB.
#[derive(Clone, Copy, Debug)]
pub struct IndexLayout {
    pub name: &'static str,
    pub partition: &'static str,
    pub sort: &'static str,
}

impl From<Index> for IndexLayout {
    fn from(index: Index) -> Self {
        let (name, partition, sort) = match index {
            Index::Due => ("due", "dp", "ds"),
            Index::Status => ("status", "sp", SORT),
            Index::Action => ("action", "ap", SORT),
            Index::Principal => ("principal", "pp", SORT),
            Index::EndUser => ("end-user", "up", SORT),
        };
        Self { name, partition, sort }
    }
}

pub(super) fn text(value: &str) -> AttributeValue {
    AttributeValue::S(value.into())
}

pub(super) fn number(value: impl Into<i128>) -> AttributeValue {
    AttributeValue::N(value.into().to_string())
}

pub(super) fn stamp(stamp: Stamp) -> AttributeValue {
    AttributeValue::B(Blob::new(stamp.0.to_be_bytes()))
}

pub(super) fn key(key: &Key) -> Attributes {
    [(PARTITION.into(), text(&key.partition)), (SORT.into(), text(&key.sort))].into()
}

pub(super) fn record(put: &Put, stamped: Stamp) -> Attributes {
    let mut item = key(&put.key);
    item.insert(STAMP.into(), stamp(stamped));

    item.extend(put.expires_at.map(|time| (EXPIRY.into(), number(time.as_second()))));
    for (index, entry) in &put.entries {
        let index = IndexLayout::from(*index);
        item.insert(index.partition.into(), text(&entry.partition));
        item.entry(index.sort.into()).or_insert_with(|| text(&entry.sort));
    }
    item.insert(BODY.into(), body(put, size(&item) + BODY.len()));
    item
}

/// A body as text, or compressed where that saves a write unit, given the size of the `rest` of its
/// item. A release that expects text refuses the other type.
fn body(put: &Put, rest: usize) -> AttributeValue {
    let fewer_units = (rest + put.body.len() - 1) / WRITE_UNIT_SIZE;
    let max = (fewer_units * WRITE_UNIT_SIZE).checked_sub(rest);
    let is_of_a_call = COMPRESSED_KINDS.iter().any(|kind| put.key.partition.starts_with(kind));
    // A longer body could be compressed to fit an item, but would be refused when it is read.
    max.filter(|_| is_of_a_call && put.body.len() <= MAX_BODY_SIZE)
        .and_then(|max| compression::compress(&put.body, max))
        .map_or_else(|| text(&put.body), |data| AttributeValue::B(Blob::new(data)))
}

/// The bytes that DynamoDB bills for attributes, or a few more for a number.
fn size(item: &Attributes) -> usize {
    let length = |value: &AttributeValue| match value {
        AttributeValue::S(text) | AttributeValue::N(text) => text.len(),
        AttributeValue::B(data) => data.as_ref().len(),
        _ => 0,
    };
    item.iter().map(|(name, value)| name.len() + length(value)).sum()
}

pub(super) fn read_text(item: &Attributes, name: &str) -> Result<String, Unavailable> {
    read(item, name, |value| value.as_s().ok().cloned())
}

pub(super) fn read_key(item: &Attributes) -> Result<Key, Unavailable> {
    Ok(Key::new(read_text(item, PARTITION)?, read_text(item, SORT)?))
}

pub(super) fn read_item(item: &Attributes) -> Result<Item, Unavailable> {
    let stamp = read(item, STAMP, |value| value.as_b().ok()?.as_ref().try_into().ok())?;
    Ok(Item {
        key: read_key(item)?,
        stamp: Stamp(u128::from_be_bytes(stamp)),
        body: read(item, BODY, |value| match value {
            AttributeValue::B(data) => compression::decompress(data.as_ref()),
            _ => value.as_s().ok().cloned(),
        })?,
        count: read(item, COUNT, |value| value.as_n().ok()?.parse().ok())?,
    })
}

/// An absent attribute is its default. One of the wrong type is never guessed at.
fn read<T: Default>(
    item: &Attributes,
    name: &str,
    parse: impl Fn(&AttributeValue) -> Option<T>,
) -> Result<T, Unavailable> {
    item.get(name).map_or(Some(T::default()), parse).ok_or_else(|| {
        Unavailable(format!("an item's attribute `{name}` is not as Writ writes it"))
    })
}

#[cfg(test)]
mod tests {
    use writ_engine::ports::Condition;

    use super::*;

    #[test]
    fn a_body_of_any_length_is_read_as_it_was_written() {
        for length in [10, 5000, MAX_BODY_SIZE, MAX_BODY_SIZE + 2] {
            let (key, body) = (Key::new("blob#shop", "input"), "a".repeat(length));
            let condition = Condition::Always;
            let put = Put { key, body, entries: Vec::new(), expires_at: None, condition };
            assert!(read_item(&record(&put, Stamp(1))).unwrap().body == put.body, "{length}");
        }
    }
}
