//! The command line.

mod check;
mod demo;
mod files;
mod remote;
mod requests;
mod serve;
mod token;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::config::{Config, FILE_VARIABLE};
use crate::runtime::Clock;
use crate::{api, ledger};

/// Grants and revokes access to Juju, and never disturbs access that it did not give.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// The TOML file of settings. JAG_* variables override it.
    #[arg(long, global = true, env = FILE_VARIABLE, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run on a temporary ledger against a simulated controller, and print commands to try
    Demo {
        #[arg(
            long,
            env = "JAG_LISTEN",
            default_value = "127.0.0.1:8080",
            value_name = "ADDR"
        )]
        listen: String,
    },
    /// Migrate the ledger and serve the API
    Serve,
    /// Print a token of the local issuer
    Token(token::TokenArguments),
    /// Say what is wrong with the configuration and each controller, and how to fix it
    Check,
    /// Copy a SQLite ledger to a new file, even while it is being served
    Backup { file: PathBuf },
    /// Copy a stopped gateway's SQLite ledger into the configured, empty PostgreSQL database
    CopyLedger { file: PathBuf },
    /// Print the OpenAPI document
    Openapi,
    /// Show what access files would change. Exits 0 for nothing, 2 for changes, and 1 for an error
    Plan(files::PlanArguments),
    /// Plan access files, apply them, and wait until Juju agrees. Exits 1 if a set is left drifted
    Apply(files::ApplyArguments),
    /// Print a set as an access file
    Export(files::ExportArguments),
    /// Print the JSON Schema of an access file
    Schema,
    /// Ask for access, and wait for the decision. Exits 0 once Juju has it
    Request(requests::AskArguments),
    /// List requests, such as those that wait for your approval
    Requests(requests::ListArguments),
    /// Approve a request
    Approve(requests::DecisionArguments),
    /// Deny a request
    Deny(requests::DecisionArguments),
    /// Take a request back, or end a granted one early
    Withdraw(requests::DecisionArguments),
}

/// Runs the command that the process was started with.
#[tokio::main]
pub async fn run() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) if error.use_stderr() && is_about_files() => {
            _ = error.print();
            return ExitCode::FAILURE;
        }
        Err(error) => error.exit(),
    };
    execute(arguments).await.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

/// A mistake in usage is otherwise 2, which a pipeline would take for a plan with changes.
fn is_about_files() -> bool {
    std::env::args_os().any(|word| word == "plan" || word == "apply" || word == "export")
}

async fn execute(Arguments { config, command }: Arguments) -> anyhow::Result<ExitCode> {
    let config = || Config::load(config.as_deref());
    let outcome = match command {
        Command::Plan(arguments) => return files::plan(arguments).await,
        Command::Apply(arguments) => files::apply(arguments).await,
        Command::Export(arguments) => files::export(arguments).await,
        Command::Request(arguments) => requests::ask(arguments).await,
        Command::Requests(arguments) => requests::list(arguments).await,
        Command::Approve(arguments) => requests::decide("approve", arguments).await,
        Command::Deny(arguments) => requests::decide("deny", arguments).await,
        Command::Withdraw(arguments) => requests::decide("withdraw", arguments).await,
        Command::Schema => print(api::AccessFile::schema().trim_end()),
        Command::Demo { listen } => demo::run(&listen).await,
        Command::Serve => serve::serve(&config()?, Clock::default(), async |_| Ok(())).await,
        Command::Token(arguments) => print(token::issue(&config()?, arguments)?),
        Command::Check => check::run(&config()?).await,
        Command::Backup { file } => ledger::backup(&config()?.database, &file).await,
        Command::CopyLedger { file } => {
            let counts =
                ledger::copy_to_postgres(&ledger::Location::Sqlite(file), &config()?.database)
                    .await?;
            counts
                .iter()
                .try_for_each(|(table, rows)| print(format!("{table}: {rows} rows")))
        }
        Command::Openapi => print(api::document().trim_end()),
    };
    outcome.map(|()| ExitCode::SUCCESS)
}

/// Text from elsewhere on one line, with nothing that a terminal would act on or reorder.
fn plain(text: &str) -> String {
    let is_active =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let escaped = text.chars().map(|c| match is_active(c) {
        true => c.escape_default().to_string(),
        false => c.to_string(),
    });
    escaped.collect()
}

/// For what is no part of the command's result.
fn remark(text: impl std::fmt::Display) {
    _ = writeln!(std::io::stderr(), "{text}");
}

/// Unlike `println!`, does not panic on a closed pipe.
fn print(text: impl std::fmt::Display) -> anyhow::Result<()> {
    Ok(writeln!(std::io::stdout(), "{text}")?)
}
