//! What every service needs of its process: the time, new ids, deadlines, background tasks
//! and a share of its memory and cores.

mod byte_budget;
mod clock;
mod deadline;
mod offload;
mod pace;
mod room;
mod tasks;
mod turns;
pub mod workload;

pub use clock::Clock;
pub use deadline::Deadline;
pub(crate) use deadline::REQUEST_TIMEOUT;
pub(crate) use deadline::poll;
pub(crate) use room::{Holder, Place, Room};
pub use tasks::Tasks;
pub(crate) use tasks::requeue;
pub(crate) use turns::Turns;
