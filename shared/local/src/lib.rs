//! SQLite, a timer queue and an encrypted vault behind the engine's ports.
