//! Webhooks: keeping them, and delivering events to them.

mod deliver;
mod manage;
