//! Discovery: what may be called, and the public keys. It only reads the table.

use writ_aws::lambda::{self, Error, NoOutbound};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    lambda::serve(lambda::start(|_| NoOutbound)?, writ_api::manifest).await
}
