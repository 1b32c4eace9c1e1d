//! Delayed read-backs, and the sweep that finds whatever the queues have lost.

use writ_aws::lambda::{self, Error};
use writ_egress::Guarded;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    lambda::work_and_sweep(lambda::start(Guarded::new)?).await
}
