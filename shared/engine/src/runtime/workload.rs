//! What one request, or one worker's step, takes of its process's memory and cores.
//!
//! Like its deadline, a request's workload goes with its task, so any stage can count bytes or
//! offload work in the name of the request's principal. Outside a workload nothing is counted.
//!
//! Requests and replies have a budget each. A request that does not fit is refused. A reply that
//! does not fit waits, and could wait for good if the calls that wait for replies held its room.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;

use super::byte_budget::{ByteBudget, MAX_PRINCIPAL_BYTES};
use super::deadline::Deadline;
use super::offload::{Offload, is_shared};
use super::pace::Pace;
use super::turns::Owner;
use crate::{Error, Result};

/// Up to this many bytes are not counted and not offloaded. The number of calls bounds them.
pub const MAX_SMALL_SIZE: usize = 8 * 1024;
/// The size to give for work that may be long however short its text is.
pub const HEAVY: usize = usize::MAX;
/// The most that one request counts for, so that the largest fits beside others.
const MAX_REQUEST_BYTES: usize = MAX_PRINCIPAL_BYTES / 2;
/// A principal with more than this in replies, held or waiting, is given nothing new to hold.
const MAX_REPLY_BACKLOG: usize = 2 * MAX_PRINCIPAL_BYTES;
/// How far into a request a reply may wait for room. It leaves the time to read and record it.
const ROOM_TIMEOUT: Duration = Duration::from_secs(16);

tokio::task_local! {
    static CURRENT: Option<Arc<Workload>>;
}

/// One process's room for bytes in flight and for heavy work.
#[derive(Default)]
pub struct Capacity {
    requests: ByteBudget,
    replies: ByteBudget,
    /// The replies that wait for room.
    awaited: ByteBudget,
    offload: Offload,
    failures: Pace,
}

/// One request's part of a [`Capacity`], which it gives back when it is dropped.
pub struct Workload {
    capacity: Arc<Capacity>,
    owner: OnceLock<Owner>,
    waits_until: Deadline,
    held: Mutex<Held>,
    /// Held while a reply waits for room, so that those read side by side wait one at a time.
    reserving: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Held {
    request: usize,
    replies: usize,
    /// The room for a reply that is still being read.
    reserved: usize,
}

impl Workload {
    /// A workload that starts now, and holds nothing yet.
    pub fn new(capacity: &Arc<Capacity>) -> Arc<Self> {
        Arc::new(Self {
            capacity: capacity.clone(),
            owner: OnceLock::new(),
            waits_until: Deadline::after(ROOM_TIMEOUT),
            held: Mutex::default(),
            reserving: tokio::sync::Mutex::default(),
        })
    }

    /// Runs `work` as this workload.
    pub fn scope<F: Future>(self: Arc<Self>, work: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(Some(self), work)
    }

    /// Counts the finished response in place of the replies that it was made of.
    pub fn hold_response(&self, bytes: usize) {
        self.set_replies(|_| (bytes, 0));
    }

    /// Sets the bytes of replies and of the reservation, given those of the replies so far.
    fn set_replies(&self, change: impl FnOnce(usize) -> (usize, usize)) {
        let mut held = self.held.lock();
        let before = held.replies + held.reserved;
        (held.replies, held.reserved) = change(held.replies);
        self.capacity.replies.replace(self.owner(), before, held.replies + held.reserved);
    }

    fn backlog(&self) -> usize {
        self.capacity.replies.held(self.owner()) + self.capacity.awaited.held(self.owner())
    }

    fn owner(&self) -> &Owner {
        self.owner.get_or_init(Owner::default)
    }
}

impl Drop for Workload {
    fn drop(&mut self) {
        let Held { request, replies, reserved } = *self.held.get_mut();
        self.capacity.replies.replace(self.owner(), replies + reserved, 0);
        self.capacity.requests.replace(self.owner(), request, 0);
    }
}

fn current() -> Option<Arc<Workload>> {
    CURRENT.try_with(Clone::clone).ok().flatten()
}

/// Has `task`, which is about to be spawned, go on as the present workload.
pub fn inherit<F: Future>(task: F) -> impl Future<Output = F::Output> {
    CURRENT.scope(current(), task)
}

/// Names the principal whose shares the present workload takes.
pub(crate) fn assign(environment: &str, principal: &str) {
    if let Some(workload) = current() {
        let owner = || Owner { environment: environment.into(), principal: principal.into() };
        workload.owner.get_or_init(owner);
    }
}

/// Counts the request as at least `bytes`, or refuses it for lack of room.
pub fn hold_request(bytes: usize) -> Result<()> {
    let Some(workload) = current().filter(|_| bytes > MAX_SMALL_SIZE) else { return Ok(()) };
    let mut held = workload.held.lock();
    let more = bytes.min(MAX_REQUEST_BYTES).saturating_sub(held.request);
    if more > 0 && !workload.capacity.requests.try_take(workload.owner(), more) {
        return Err(Error::Overloaded("too many bytes of requests are in flight"));
    }
    held.request += more;
    Ok(())
}

/// Refuses a principal that has left too many bytes of replies unread.
pub fn check_backlog() -> Result<()> {
    match current() {
        Some(its) if its.backlog() > MAX_REPLY_BACKLOG => {
            Err(Error::Overloaded("too many bytes of a principal's replies are in flight"))
        }
        _ => Ok(()),
    }
}

/// Waits for the room to read a reply of up to `bytes`. If none comes in time it goes some way past
/// the budget, since the reply may be the only word on a write.
pub async fn reserve_reply(bytes: usize) -> Result<()> {
    let Some(workload) = current() else { return Ok(()) };
    let (budget, owner) = (&workload.capacity.replies, workload.owner());
    let _turn = workload.reserving.lock().await;
    let holds_room = {
        let held = workload.held.lock();
        held.replies + held.reserved > 0
    };
    // Workloads that held room while they waited for more could all wait for each other.
    if holds_room {
        return Ok(());
    }
    let _awaited = workload.capacity.awaited.count(owner, bytes);
    if workload.waits_until.wait_for(Box::pin(budget.take(owner, bytes))).await.is_none()
        && !budget.try_overdraw(owner, bytes)
    {
        return Err(Error::Overloaded("too many bytes of replies are in flight"));
    }
    workload.held.lock().reserved += bytes;
    Ok(())
}

/// Counts a reply that has been read, in place of the room that was reserved for it.
pub(crate) fn hold_reply(bytes: usize) {
    if let Some(workload) = current() {
        let counted = if bytes > MAX_SMALL_SIZE { bytes } else { 0 };
        workload.set_replies(|replies| (replies + counted, 0));
    }
}

/// Waits, for at most `time`, for this principal's turn to deal with a failed exchange. Calls to a hung
/// provider time out by the thousand, and ending them all at once would fill the serving threads.
pub(crate) async fn pace_failure(time: Duration) {
    if let Some(its) = current().filter(|_| is_shared()) {
        Deadline::after(time).wait_for(its.capacity.failures.wait(its.owner())).await;
    }
}

/// Runs `work` on `bytes` of data: at once if that is small, and otherwise off the serving threads,
/// in its principal's turn.
pub async fn offload<T: Send>(bytes: usize, work: impl FnOnce() -> T + Send) -> T {
    match (bytes > MAX_SMALL_SIZE).then(current).flatten() {
        Some(its) => its.capacity.offload.run(Some(its.owner()), work).await,
        None => work(),
    }
}

/// Runs heavy work that other principals may be waiting for, and that so waits for nobody's turn.
pub(crate) async fn offload_shared<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    match current() {
        Some(its) => its.capacity.offload.run(None, work).await,
        None => work(),
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_reply_that_finds_no_room_in_time_is_read_up_to_a_bound_and_a_backlog_stops_new_work()
    {
        let capacity = Arc::<Capacity>::default();
        let unread = Workload::new(&capacity);
        unread.hold_response(MAX_REPLY_BACKLOG - 1);
        let late = async {
            tokio::task::yield_now().await;
            assert!(check_backlog().is_err(), "a reply that waits counts too");
        };
        let too_large = async { assert!(reserve_reply(2).await.is_err()) };
        tokio::join!(
            Workload::new(&capacity).scope(too_large),
            Workload::new(&capacity).scope(late)
        );
        let start = Instant::now();
        let reading = async {
            assert_eq!(check_backlog(), Ok(()));
            reserve_reply(1).await.unwrap();
            assert_eq!(start.elapsed(), ROOM_TIMEOUT);
        };
        Workload::new(&capacity).scope(reading).await;
        drop(unread);
        assert_eq!(capacity.replies.held(&Owner::default()), 0);
    }

    #[tokio::test(start_paused = true)]
    async fn replies_that_are_read_side_by_side_never_wait_for_each_others_room() {
        const SIZE: usize = 2 * MAX_SMALL_SIZE;
        let capacity = Arc::<Capacity>::default();
        let (other, start) = (Workload::new(&capacity), Instant::now());
        other.hold_response(MAX_PRINCIPAL_BYTES);
        let read = async || {
            reserve_reply(SIZE).await.unwrap();
            hold_reply(SIZE);
        };
        let make_room_for_one = async { other.hold_response(MAX_PRINCIPAL_BYTES - SIZE) };
        let all = futures_util::future::join3(read(), read(), make_room_for_one);
        Workload::new(&capacity).scope(all).await;
        assert_eq!(start.elapsed(), Duration::ZERO);
    }
}
