//! The AWS adapters and the stack's template.

mod emulated;

mod local {
    mod dynamodb;
    mod secrets_manager;
    mod sqs;
    mod stand_in;
}
