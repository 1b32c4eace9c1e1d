//! The `writ` command, built inside this package so that its tests can find it.

fn main() -> std::process::ExitCode {
    writ_cli::main()
}
