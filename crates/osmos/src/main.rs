//! The one binary. Data goes to stdout, and progress to stderr.

mod commands;
mod connect;
mod data;
mod failure;
mod help;
mod input;
mod logs;
mod medium;
mod output;
mod repository;
mod signals;
mod team_file;

use std::process::ExitCode;

use clap::{FromArgMatches, Parser, Subcommand};

use self::{commands::*, failure::Result};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The shared medium for teams of AI agents
#[derive(Parser)]
#[command(name = "osmos", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print data, and any error, as JSON
    #[arg(long, global = true, display_order = 100)]
    json: bool,
}

// `help.rs` has their groups and examples.
#[derive(Subcommand)]
enum Command {
    /// Run a team until it is done or stuck
    Run(run::Args),
    /// Copy a run up to one of its events, to go on from there in another way
    Fork(fork::Args),
    /// Link the coding agents that work on this repository
    Setup(setup::Args),
    /// Check the set-up of coding agents, and say what to fix
    Doctor,
    /// Write a team file, or an example, to start from
    Init(init::Args),
    /// Check a team file, and print who can do what
    Check(check::Args),
    /// Run a server for agents that join from outside
    Serve(serve::Args),
    /// Run a team's agents here, against a server elsewhere
    Worker(worker::Args),
    /// Create or update a space from a team file
    Apply(apply::Args),
    /// List, make or revoke tokens and invitations
    Token(token::Args),
    /// Join a space as a new agent, and print its token
    Join(join::Args),
    /// Remove an agent, and free what it holds
    Remove(remove::Args),
    /// Post an event
    Post(post::Args),
    /// Read your brief: what you need to know now
    Brief(brief::Args),
    /// Print the newest events, or follow the log
    Tail(tail::Args),
    /// Print one event whole
    Show(show::Args),
    /// Print what models were sent, and what they replied
    Transcript(transcript::Args),
    /// List the open tasks, or the finished ones
    Tasks(tasks::Args),
    /// Edit, retry, close or cancel a task
    #[command(subcommand)]
    Task(task::Command),
    /// Make tasks of a checklist or a tracker's issues, or bring in an export
    Import(import::Args),
    /// Check, merge and finish the task that you hold
    Done(done::Args),
    /// Check your committed work, and merge it into the team's branch
    Merge(merge::Args),
    /// Print a task's diff, and accept it or send it back
    Review(review::Args),
    /// Take a merged task's work off the team's branch
    Revert(review::RevertArgs),
    /// List what agents have learned about files, or save it in the repository
    Memory(memory::Args),
    /// Stop this repository's agents, and save their work
    Stop(tidy::StopArgs),
    /// Remove the worktrees that Osmos made, and the branches of merged tasks
    Clean(tidy::CleanArgs),
    /// List, read or write the shared documents
    Doc(doc::Args),
    /// Submit a file for review
    Submit(submit::Args),
    /// List or print the artifacts, or write them to a folder
    Artifacts(artifacts::Args),
    /// Show the open groups and incidents
    Groups(groups::Args),
    /// Rank the agents by their results in a class of task
    Who(who::Args),
    /// Search the events and documents
    Search(search::Args),
    /// Show the agents, and who holds what
    Status(status::Args),
    /// Print a link to the console, the team's web pages
    Console(console::Args),
    /// List what waits for your answer or reply
    Inbox(inbox::Args),
    /// Answer a question, or approve or refuse an action
    Answer(answer::Args),
    #[command(flatten)]
    Overrule(overrule::Command),
    /// List, set or remove the webhooks
    Webhook(webhook::Args),
    /// Hold a resource, such as a host, while a command runs
    Hold(hold::Args),
    /// Put an MCP server's tools under the team's rules
    Guard(guard::Args),
    /// Say why an agent's brief shows an event, or doesn't
    Why(why::Args),
    #[command(flatten)]
    Inquire(inquire::Command),
    /// Write what was done, decided, disputed and spent; in a pipe, as Markdown
    Report(report::Args),
    /// List, compare or restore the agents' changes to their protocol
    Protocol(protocol::Args),
    /// Work out what a team's talk costs, by its shape
    Cost(cost::Args),
    /// Measure who talks to whom, and say whether a shared document would help
    Analyze(analyze::Args),
    /// Compare teams on your tasks, or search for a better protocol
    #[command(subcommand)]
    Lab(lab::Command),
    /// Check every hash in a data folder or a database
    Verify(verify::Args),
    /// Take a leaked secret out of the log, with its copies
    Erase(erase::Args),
    #[command(flatten)]
    Transfer(transfer::Command),
    /// Copy every space from a data folder to PostgreSQL
    Migrate(migrate::Args),
    /// Make a space read-only
    Archive(archive::Args),
    /// Print completions for a shell
    Completions(completions::Args),
    /// Serve MCP on stdin and stdout
    Mcp(mcp::Args),
    /// Answer a hook of a coding agent, or of git
    Hook(hook::Args),
    /// Clients start this themselves. It is no part of the public surface
    #[command(hide = true)]
    Daemon(daemon::Args),
    /// `run` starts this itself. It is no part of the public surface
    #[command(hide = true)]
    PdfText(pdf_text::Args),
}

#[tokio::main]
async fn main() -> ExitCode {
    let matches = help::parser().get_matches();
    let Cli { command, json } = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let out = output::Output { json };
    let is_service = matches!(command, Command::Serve(_) | Command::Worker(_) | Command::Guard(_));
    if let Err(failure) = logs::start() {
        return failure.report(out);
    }
    match dispatch(command, out).await {
        Ok(code) => code,
        Err(failure) if is_service => logs::record(failure).report(out),
        Err(failure) => failure.report(out),
    }
}

async fn dispatch(command: Command, out: output::Output) -> Result<ExitCode> {
    match command {
        Command::Run(args) => return run::run(args, out).await,
        Command::Hold(args) => return hold::run(args).await,
        Command::Doctor => return doctor::run(out).await,
        Command::Hook(args) => return hook::run(args).await,
        Command::Setup(args) => setup::run(args, out).await,
        Command::Mcp(args) => mcp::run(args).await,
        Command::Guard(args) => guard::run(args).await,
        Command::Daemon(args) => daemon::run(args).await,
        Command::Fork(args) => fork::run(args, out),
        Command::Import(args) => import::run(args, out).await,
        Command::Done(args) => done::run(args, out).await,
        Command::Merge(args) => merge::run(args, out).await,
        Command::Task(command) => task::run(command, out).await,
        Command::Review(args) => review::run(args, out).await,
        Command::Revert(args) => review::revert(args, out).await,
        Command::Memory(args) => memory::run(args, out).await,
        Command::Stop(args) => tidy::stop(args, out).await,
        Command::Clean(args) => tidy::clean(args, out).await,
        Command::Doc(args) => doc::run(args, out).await,
        Command::Submit(args) => submit::run(args, out).await,
        Command::Artifacts(args) => artifacts::run(args, out).await,
        Command::Groups(args) => groups::run(args, out).await,
        Command::Who(args) => who::run(args, out).await,
        Command::Search(args) => search::run(args, out).await,
        Command::Init(args) => init::run(args, out),
        Command::Check(args) => check::run(&args, out),
        Command::Serve(args) => serve::run(args).await,
        Command::Apply(args) => apply::run(args, out).await,
        Command::Token(args) => token::run(args, out).await,
        Command::Join(args) => join::run(args, out).await,
        Command::Remove(args) => remove::run(args, out).await,
        Command::Post(args) => post::run(args, out).await,
        Command::Brief(args) => brief::run(args, out).await,
        Command::Tail(args) => tail::run(args, out).await,
        Command::Show(args) => show::run(args, out).await,
        Command::Transcript(args) => transcript::run(args, out).await,
        Command::PdfText(args) => pdf_text::run(&args),
        Command::Tasks(args) => tasks::run(args, out).await,
        Command::Status(args) => status::run(args, out).await,
        Command::Console(args) => console::run(args, out).await,
        Command::Inbox(args) => inbox::run(args, out).await,
        Command::Answer(args) => answer::run(args, out).await,
        Command::Overrule(command) => overrule::run(command, out).await,
        Command::Webhook(args) => webhook::run(args, out).await,
        Command::Inquire(command) => inquire::run(command, out).await,
        Command::Erase(args) => erase::run(args, out).await,
        Command::Transfer(command) => transfer::run(command, out).await,
        Command::Migrate(args) => migrate::run(args, out).await,
        Command::Worker(args) => worker::run(args).await,
        Command::Archive(args) => archive::run(args, out).await,
        Command::Why(args) => why::run(args, out).await,
        Command::Report(args) => report::run(args, out).await,
        Command::Protocol(args) => protocol::run(args, out).await,
        Command::Cost(args) => cost::run(args, out).await,
        Command::Analyze(args) => analyze::run(args, out).await,
        Command::Lab(command) => lab::run(command, out).await,
        Command::Verify(args) => verify::run(args, out).await,
        Command::Completions(args) => completions::run(&args, out),
    }
    .map(|()| ExitCode::SUCCESS)
}
