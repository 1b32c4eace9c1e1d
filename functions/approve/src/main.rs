//! Approvals and the console. It reads no action secret and calls no provider.

use writ_aws::lambda::{self, Error, NoOutbound};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    lambda::serve(lambda::start(|_| NoOutbound)?, writ_api::approve).await
}
