//! The pieces that pages are made of.

mod badge;
mod blocks;
mod code;
mod filters;
mod icon;
mod links;
mod meter;
mod paging;
mod search;
mod text;
mod time;

pub use badge::{StatusLabel, Tone, badge};
pub use blocks::{cancel, card, dialog, empty, fact, heading, needs, no_match, no_rows, notice};
pub use code::{code, diff, json_block, json_diff, pretty, request};
pub use filters::{Field, filters};
pub use icon::Icon;
pub use links::{back, history_link, link, query_link};
pub use meter::meter;
pub use paging::{ROWS, Slice, pager};
pub use search::{Search, search_form};
pub use text::{brief, impacts, line, number, prose, unquoted};
pub use time::{Precision, ago, date, left, moment, zone};
pub use writ_domain::plural::count;
