//! Running heavy work off the threads that serve requests.

use std::sync::OnceLock;
use std::thread::available_parallelism;

use rayon_core::{ThreadPool, ThreadPoolBuilder};
use thread_priority::ThreadPriority;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::Semaphore;

use super::turns::{Owner, Turns};

/// The fewest slots. With two, one principal's heavy work never makes another's wait.
const MIN_SLOTS: usize = 2;
/// The priority of heavy work, from 0 to 99. On Linux it is a niceness of 7: a serving thread that
/// shares a core with it gets five sixths of that core.
const PRIORITY: u8 = 28;

/// Whether this runtime serves many principals at once. One with a single thread is a Lambda, which
/// has no other request to serve, or the simulation, which must not depend on the order of threads.
pub(super) fn is_shared() -> bool {
    Handle::current().runtime_flavor() != RuntimeFlavor::CurrentThread
}

/// A slot for each core, of which one principal may take half. The rest of its work waits in its
/// own queue, so principals that want a slot take turns.
pub(super) struct Offload {
    slots: Semaphore,
    turns: Turns,
    /// A thread for each slot, started at the first heavy work. `None` if the system gave no threads.
    threads: OnceLock<Option<ThreadPool>>,
    thread_count: usize,
}

impl Default for Offload {
    fn default() -> Self {
        Self::with_slots(available_parallelism().map_or(0, usize::from).max(MIN_SLOTS))
    }
}

impl Offload {
    fn with_slots(slots: usize) -> Self {
        Self {
            slots: Semaphore::new(slots),
            turns: Turns::new(slots / 2),
            threads: OnceLock::new(),
            thread_count: slots,
        }
    }

    /// Runs `work` on a thread of low priority, while another takes over this one's other tasks.
    /// A runtime that is not shared runs it at once.
    pub async fn run<T: Send>(&self, owner: Option<&Owner>, work: impl FnOnce() -> T + Send) -> T {
        if !is_shared() {
            return work();
        }
        // One type of task for all kinds of work, so that the thread pool's code is compiled once.
        let (mut work, mut result) = (Some(work), None);
        self.run_in_turn(owner, &mut || result = work.take().map(|work| work())).await;
        #[expect(clippy::expect_used, reason = "the pool runs a task before it returns")]
        result.expect("the work has run")
    }

    #[crate::boxed]
    async fn run_in_turn(&self, owner: Option<&Owner>, work: &mut (dyn FnMut() + Send)) {
        let _turn = match owner {
            Some(owner) => self.turns.take(owner).await,
            None => None,
        };
        let _slot = self.slots.acquire().await;
        tokio::task::block_in_place(|| match self.threads.get_or_init(|| self.start_threads()) {
            Some(threads) => threads.install(work),
            None => work(),
        })
    }

    fn start_threads(&self) -> Option<ThreadPool> {
        let priority = ThreadPriority::Crossplatform(PRIORITY.try_into().ok()?);
        ThreadPoolBuilder::new()
            .num_threads(self.thread_count)
            .thread_name(|_| "writ-heavy".into())
            // This fails only in a process whose own priority is lower still.
            .start_handler(move |_| drop(priority.set_for_current()))
            .build()
            .ok()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, mpsc};

    use futures_util::FutureExt;
    use tokio::sync::oneshot;

    use super::*;

    fn owner(principal: &str) -> Owner {
        Owner { principal: principal.into(), ..Owner::default() }
    }

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn heavy_work_holds_up_only_its_own_principal() {
        let offload = Arc::new(Offload::with_slots(2));
        let ((start, started), (finish, finished)) = (oneshot::channel(), mpsc::channel::<()>());
        let shared = offload.clone();
        let heavy = tokio::spawn(async move {
            let work = move || start.send(()).map(|()| finished.recv()).is_ok();
            shared.run(Some(&owner("hog")), work).await
        });
        started.await.unwrap();

        assert_eq!(tokio::spawn(async { "served" }).await.unwrap(), "served");
        assert_eq!(offload.run(Some(&owner("hog")), || 1).now_or_never(), None);
        assert_eq!(offload.run(Some(&owner("other")), || 2).now_or_never(), Some(2));
        drop(finish);
        assert!(heavy.await.unwrap());
        assert_eq!(offload.run(Some(&owner("hog")), || 3).await, 3);
    }

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn heavy_work_runs_on_a_thread_of_its_own() {
        let name = || std::thread::current().name().map(str::to_owned);
        assert_eq!(Offload::default().run(None, name).await.as_deref(), Some("writ-heavy"));
    }

    #[tokio::test]
    async fn a_runtime_with_one_thread_runs_the_work_at_once() {
        assert_eq!(Offload::default().run(Some(&owner("hog")), || 1).now_or_never(), Some(1));
    }
}
