//! The built-in adapters, against stateful stand-ins. Every provider's origin is the test's own.

mod local {
    mod definitions;
    mod github;
    mod resend;
    mod stage;
    mod stripe;
}
