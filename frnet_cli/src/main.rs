//! The `frnet` command.

fn main() -> std::process::ExitCode {
    frnet_cli::run(std::env::args_os()).into()
}
