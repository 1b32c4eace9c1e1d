//! Checking evidence without taking the gateway's word for it.

pub mod audit;
pub mod receipt;
