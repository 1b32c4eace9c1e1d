//! Configuration: environments, keys, actions, secrets, policies and limits.

use writ_aws::lambda::{self, Error, NoOutbound};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    lambda::serve(lambda::start(|_| NoOutbound)?, writ_api::admin).await
}
