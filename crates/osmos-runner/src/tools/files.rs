//! The built-in tools, which work in the agent's own folder.

use osmos_model::{Body, Refusal, artifact::ArtifactName, limits, team::Tool};
use serde_json::{Value, json};

use super::{Offer, RESULT_CHARS};
use crate::Folder;

pub(super) const WRITE: &str = "write_file";
const LISTED: usize = 200;

#[derive(Clone, Copy)]
pub(super) enum Action {
    List,
    Read,
    Write,
}

pub(super) fn offers() -> [Offer; 3] {
    let offer = |name: &str, action, description: &str, properties: Value, required: &[&str]| Offer {
        name: name.into(),
        description: description.into(),
        args: json!({"type": "object", "properties": properties, "required": required}),
        action: super::Action::Files(action),
        settings: Tool::default(),
    };
    let text = json!({"type": "string"});
    [
        offer(
            "list_files",
            Action::List,
            "Lists your folder. It has the newest version of each artifact.",
            json!({}),
            &[],
        ),
        offer(
            "read_file",
            Action::Read,
            "Reads a file in it.",
            json!({"path": text, "offset": {"type": "integer"}}),
            &["path"],
        ),
        offer(
            WRITE,
            Action::Write,
            "Writes a whole file. To hand it in, post artifact.submitted with no `text`.",
            json!({"path": text, "text": text}),
            &["path", "text"],
        ),
    ]
}

impl Action {
    pub(super) fn run(self, folder: &Folder, args: &Body) -> Result<String, Refusal> {
        let text = |name| {
            args.get(name)
                .and_then(Value::as_str)
                .ok_or_else(|| Refusal::invalid(format!("this call has no `{name}`"), "give it as text"))
        };
        let path = || text("path")?.parse::<ArtifactName>();
        match self {
            Self::List => {
                let files =
                    folder.list(LISTED + 1).map_err(|error| Refusal::file("list", &folder.0, &error))?;
                let lines =
                    files.iter().take(LISTED).map(|(name, bytes)| format!("{name} ({bytes} bytes)\n"));
                Ok(lines.chain((files.len() > LISTED).then(|| "and more".into())).collect())
            }
            Self::Read => {
                let (whole, offset) = (
                    folder.read(&path()?, limits::REQUEST_BYTES)?,
                    args.get("offset").and_then(Value::as_u64).unwrap_or(0),
                );
                let start = whole.floor_char_boundary(offset as usize);
                let end = whole.floor_char_boundary(start + RESULT_CHARS - 100);
                let more = if end < whole.len() {
                    format!("… [cut: read on with the offset {end}]")
                } else {
                    String::new()
                };
                Ok(format!("{}{more}", &whole[start..end]))
            }
            Self::Write => folder.write(&path()?, text("text")?.as_bytes()).map(|()| "written".into()),
        }
    }
}
