//! The operator's settings, and what each of its passes is given.

use std::time::Duration;

use osmos_client::Client;

/// The pause after a fault that passes by itself.
pub(crate) const RETRY: Duration = Duration::from_secs(3);

/// Makes each Team in Kubernetes a space on Osmos, with tokens and pods for its agents.
///
/// It needs the admin's token in OSMOS_ADMIN_TOKEN, and finds the cluster as kubectl does.
#[derive(clap::Parser)]
#[command(version)]
pub struct Settings {
    /// The medium's address, for the operator and for agents.
    #[arg(long, env = "OSMOS_URL")]
    pub(crate) url: String,
    /// A namespace whose Teams it runs. Repeat it for more.
    #[arg(long = "namespace", value_name = "NAME", required = true)]
    pub(crate) namespaces: Vec<String>,
    /// The image of agents whose Team names none.
    #[arg(long, value_name = "IMAGE")]
    pub(crate) agent_image: String,
    /// How often each space and its tokens are checked. Changes in Kubernetes are seen at once.
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..))]
    pub(crate) resync_s: u16,
}

pub(crate) struct Operator {
    pub(crate) settings: Settings,
    pub(crate) cluster: kube::Client,
    pub(crate) admin: Client,
}
