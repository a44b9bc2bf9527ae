//! The command line. [`Cli`] parses it, and each [`Command`] with arguments of its own has a module that runs it. A
//! command returns an [`Exit`]: 0 for success, 1 for an answer of "no", or a [`Failure`], which is exit code 2.

mod audit;
mod check;
mod explain;
mod init;
mod kubectl;
mod orders;
mod probe;
mod reader;
mod release;
mod remedies;
mod status;
mod suspend;
mod wait;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::api::crd;
use crate::serve;
use crate::text::printable;

/// Makes changes to Services and workloads safe
#[derive(Parser)]
#[command(
    name = "rollguard",
    version,
    max_term_width = 120,
    after_help = "\
Examples:
  rollguard serve                                      Try the webhook on loopback
  helm template app ./chart | rollguard check --live - Know before you upgrade
  rollguard audit -A                                   Find the hazards in a cluster"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the webhook and the controller
    #[command(after_help = "\
Examples:
  rollguard serve
  rollguard serve --kubeconfig ~/.kube/config --tls-cert tls.crt --tls-key tls.key")]
    Serve(Box<serve::Args>),
    /// Say what would be denied, repaired or held, before manifests are sent
    Check(check::Args),
    /// Find the hazards in what a cluster runs, and what relies on rollguard
    Audit(audit::Args),
    /// Draft an UpgradeOrder from manifests, from a cluster or from a preset
    Init(init::Args),
    /// Show each instance's stages, their versions and what they wait for
    Status(status::Args),
    /// Wait until an ordered upgrade is complete
    Wait(wait::Args),
    /// Stop an order: no member starts a new version until it is resumed
    #[command(after_help = "Examples:\n  rollguard suspend milvus -n vectors")]
    Suspend(suspend::Args),
    /// Let a suspended order go on
    #[command(after_help = "Examples:\n  rollguard resume milvus -n vectors")]
    Resume(suspend::Args),
    /// End holds and waits now, regardless of order; works without the webhook
    Release(release::Args),
    /// List the rules, or print one rule's page
    Explain(explain::Args),
    /// Print the CustomResourceDefinitions
    #[command(after_help = "Examples:\n  rollguard crds | kubectl apply -f -")]
    Crds,
    /// Print a completion script
    #[command(after_help = "Examples:\n  source <(rollguard completions bash)")]
    Completions { shell: clap_complete::Shell },
    /// What injected probes run inside a pod
    #[command(
        subcommand,
        after_help = "\
Examples:
  rollguard probe ready --lock lease/my-operator -- stat /tmp/operator-sdk-ready
  rollguard probe alive --lock lease/my-operator"
    )]
    Probe(probe::Probe),
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Output {
    Text,
    Json,
}

/// Why a command could not do its job, which is exit code 2. Code 1 is for an answer of "no".
struct Failure(String);

impl<E: std::fmt::Display> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

type Exit = Result<ExitCode, Failure>;

pub(crate) fn main() -> ExitCode {
    let exit = match Cli::parse().command {
        Command::Serve(args) => serve(*args),
        Command::Check(args) => block_on(args.run()),
        Command::Audit(args) => block_on(args.run()),
        Command::Init(args) => block_on(args.run()),
        Command::Status(args) => block_on(args.run()),
        Command::Wait(args) => block_on(args.run()),
        Command::Suspend(args) => block_on(args.run(true)),
        Command::Resume(args) => block_on(args.run(false)),
        Command::Release(args) => block_on(args.run()),
        Command::Explain(args) => args.run(),
        Command::Crds => crds(),
        Command::Completions { shell } => completions(shell),
        Command::Probe(probe) => Ok(probe.run()),
    };
    exit.unwrap_or_else(|Failure(message)| {
        complain(&message);
        ExitCode::from(2)
    })
}

fn serve(args: serve::Args) -> Exit {
    install_crypto();
    // A review takes microseconds. More threads would only cost memory on a large node.
    let workers = std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 4));
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(workers)
        .enable_all()
        .build()?
        .block_on(serve::run(args))?;
    Ok(ExitCode::SUCCESS)
}

fn block_on(command: impl Future<Output = Exit>) -> Exit {
    install_crypto();
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(command)
}

fn install_crypto() {
    // It fails only if a provider is installed already.
    let _ = crate::tls::provider().as_ref().clone().install_default();
}

fn crds() -> Exit {
    let mut yaml = String::new();
    for definition in crd::definitions() {
        yaml += "---\n";
        yaml += &serde_saphyr::to_string(&definition)?;
    }
    print(&yaml)
}

fn completions(shell: clap_complete::Shell) -> Exit {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "rollguard", &mut script);
    print(&String::from_utf8_lossy(&script))
}

/// Writes to standard output. A closed pipe, as when `head` has seen enough, is not a failure.
fn print(text: &str) -> Exit {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn complain(message: &str) {
    let _ = writeln!(std::io::stderr(), "rollguard: {}", printable(message));
}
