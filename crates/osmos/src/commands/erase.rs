use std::path::PathBuf;

use osmos_model::{
    Draft, Kind, Seq, limits,
    text::{counted, listed},
};
use serde::Deserialize;
use serde_json::json;

use crate::{
    connect::{Connect, Needs},
    failure::Result,
    input,
    output::Output,
};

#[derive(clap::Args)]
#[command(after_help = "Revoke the secret too: agents, backups and exports may still have it.")]
pub(crate) struct Args {
    /// An event that has it
    event: Seq,
    /// A field of its body to erase whole, such as text or evidence.key
    #[arg(long = "field", value_name = "PATH", required_unless_present = "secret_file")]
    fields: Vec<String>,
    /// A file with the exact text to erase, wherever it is in the space; - is stdin
    #[arg(long, value_name = "FILE", conflicts_with = "fields")]
    secret_file: Option<PathBuf>,
    /// Why. It is kept
    #[arg(long)]
    reason: Option<String>,
    #[command(flatten)]
    connect: Connect,
}

pub(crate) async fn run(Args { event, fields, secret_file, reason, connect }: Args, out: Output) -> Result {
    let secret = secret_file.map(|file| input::text(&file, limits::INLINE_BYTES)).transpose()?;
    let mut draft = Draft::new(
        Kind::Erase,
        json!({"event": event, "fields": fields, "secret": secret, "reason": reason}),
    );
    draft.body.retain(|_, value| !value.is_null() && *value != json!([]));
    let erasure = connect.with(Needs::Space, async |client| Ok(client.post_one(draft).await?)).await?;
    let seqs = |field: &str| {
        erasure.body.get(field).and_then(|seqs| Vec::<Seq>::deserialize(seqs).ok()).unwrap_or_default()
    };
    out.print(&erasure, || {
        let erased = format!("Erased from {}, in {}.\n", counted(seqs("erased").len(), "event"), erasure.seq);
        match listed(seqs("kept")) {
            kept if kept.is_empty() => erased,
            kept => format!("{erased}It stays in {kept}, where rules decide by it."),
        }
    })
}
