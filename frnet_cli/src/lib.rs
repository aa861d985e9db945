//! The `frnet` command, as a library for its own `main` and for the Python package. It is no API
//! for other programs, which have `frnet_runtime` and `frnet_io`.

mod commands;
mod console;
mod declared;
mod input;
mod interrupt;
mod options;
mod run_options;
mod subject;

use std::ffi::OsString;
use std::io::Write;
use std::sync::LazyLock;

use clap::{CommandFactory, Parser, Subcommand};
use log::LevelFilter;

pub use crate::commands::map::{map_options, map_spec};
pub use crate::commands::segment::{segment_options, segment_spec};

static VERSION: LazyLock<String> = LazyLock::new(|| {
    let features = if cfg!(feature = "p150") { "p150" } else { "none" };
    format!("{} (commit {}, features: {features})", env!("CARGO_PKG_VERSION"), env!("FRNET_COMMIT"))
});

/// Labels every point of a LiDAR sweep with FRNet, Autoware's segmentation network.
#[derive(Parser)]
#[command(name = "frnet", version = VERSION.as_str())]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Log only warnings and errors, and show no progress
    #[arg(short, long, global = true, display_order = 900)]
    quiet: bool,
    /// Log details too
    #[arg(short, long, global = true, conflicts_with = "quiet", display_order = 900)]
    verbose: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Label a cloud, a bag, or a folder of either
    Segment(Box<commands::segment::Args>),
    /// Make a labelled map of a drive, without what can move
    Map(Box<commands::map::Args>),
    /// Describe a cloud, a bag or a model
    Info(commands::info::Args),
    /// Score a model on sweeps whose true labels are known
    Eval(commands::eval::Args),
    /// Time the stages of a warm frame
    Bench(commands::bench::Args),
    /// Compare the labels of two backends
    Verify(commands::verify::Args),
    /// Plan the network for the p150; needs no card and no SDK
    Plan(commands::plan::Args),
    /// Label built-in data with the built-in model
    Demo(commands::demo::Args),
    /// Get Autoware's models
    Download(commands::download::Args),
    /// Check what a first run needs, and test a card
    Doctor(commands::doctor::Args),
    /// Print a shell's script for completing commands and options
    Completions(commands::completions::Args),
    /// Write the man pages to a folder
    #[command(hide = true)]
    ManPages(commands::man_pages::Args),
}

/// Runs the command and gives its exit status. The first argument is the program's name. It takes
/// over the process's logger, signals and environment, and exits it for `--help` or a wrong option.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let cli = Cli::parse_from(arguments);
    console::start_logging(match (cli.quiet, cli.verbose) {
        (true, _) => LevelFilter::Warn,
        (_, true) => LevelFilter::Debug,
        _ => LevelFilter::Info,
    });
    let result = match cli.command {
        Command::Segment(args) => commands::segment::run(*args),
        Command::Map(args) => commands::map::run(*args),
        Command::Info(args) => commands::info::run(args),
        Command::Eval(args) => commands::eval::run(args),
        Command::Bench(args) => commands::bench::run(args),
        Command::Verify(args) => commands::verify::run(args),
        Command::Plan(args) => commands::plan::run(args),
        Command::Demo(args) => commands::demo::run(args),
        Command::Download(args) => commands::download::run(args),
        Command::Doctor(args) => commands::doctor::run(args),
        Command::Completions(args) => commands::completions::run(args, Cli::command()),
        Command::ManPages(args) => commands::man_pages::run(args, Cli::command()),
    };
    match result {
        Ok(()) => 0,
        Err(error) => {
            // Not through the log, which RUST_LOG can silence.
            let _ =
                writeln!(std::io::stderr(), "error: {}", console::log_text(&format!("{error:#}")));
            1
        }
    }
}
