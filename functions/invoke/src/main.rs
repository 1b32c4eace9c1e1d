//! Agents' calls, over REST and MCP.

use writ_aws::lambda::{self, Error};
use writ_egress::Guarded;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    lambda::serve(lambda::start(Guarded::new)?, writ_api::invoke).await
}
