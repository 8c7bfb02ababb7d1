//! Teams that come with Osmos, for a file to build on.

use osmos_model::{Refusal, suggest, text::quoted};
use toml::de::{DeTable, DeValue};

/// Each preset's name and team file.
pub const PRESETS: &[(&str, &str)] = &[
    ("open", include_str!("../presets/open.toml")),
    ("coding", include_str!("../presets/coding.toml")),
    ("research", include_str!("../presets/research.toml")),
    ("project", include_str!("../presets/project.toml")),
    ("incident", include_str!("../presets/incident.toml")),
    ("chat", include_str!("../presets/chat.toml")),
    ("orchestrator", include_str!("../presets/orchestrator.toml")),
    ("star", include_str!("../presets/star.toml")),
    ("chain", include_str!("../presets/chain.toml")),
    ("debate", include_str!("../presets/debate.toml")),
    ("blackboard", include_str!("../presets/blackboard.toml")),
    ("document", include_str!("../presets/document.toml")),
    ("typed", include_str!("../presets/typed.toml")),
];

/// Adds a preset to the file. Lists of rules add up, and the file's own values win.
pub(crate) fn expand(file: &mut DeTable<'_>, name: &str) -> Result<(), Refusal> {
    let Some((_, source)) = PRESETS.iter().find(|(preset, _)| *preset == name) else {
        let hint = suggest::hint(name, "presets", PRESETS.iter().map(|(preset, _)| *preset));
        return Err(Refusal::invalid(format!("no preset is called {}", quoted(name)), hint));
    };
    let preset = DeTable::parse(source).expect("presets are tested");
    merge(file, preset.into_inner(), true);
    Ok(())
}

fn merge<'i>(file: &mut DeTable<'i>, preset: DeTable<'i>, is_root: bool) {
    for (key, value) in preset {
        // An agent that the file makes a command, or a remote one, is no longer the preset's model.
        let is_other =
            file.contains_key("a2a") || (file.contains_key("command") && !file.contains_key("client"));
        if is_other && (key.get_ref() == "prompt" || key.get_ref() == "tools") {
            continue;
        }
        let Some(own) = file.get_mut(key.get_ref().as_ref()) else {
            file.insert(key, value);
            continue;
        };
        match (own.get_mut(), value.into_inner()) {
            (DeValue::Table(own), DeValue::Table(preset)) => merge(own, preset, false),
            (DeValue::Array(own), DeValue::Array(preset)) if is_root && key.get_ref() != "phases" => {
                for item in preset {
                    own.push(item);
                }
            }
            _ => {}
        }
    }
}
