//! Sends approved calls and delivers events.

use writ_aws::lambda::{self, Error};
use writ_egress::Guarded;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    lambda::work(lambda::start(Guarded::new)?).await
}
