//! Which of the medium's tools an MCP client is offered.

use osmos_model::{
    Kind, Refusal,
    api::Types,
    suggest,
    text::{clip, listed, quoted},
};
use osmos_tools::{Action, TOOLS, Tool, Writing};
use rmcp::model::ToolAnnotations;

/// A client delegates with `add_task`, and has one tool less to read.
fn served() -> impl Iterator<Item = &'static Tool> {
    TOOLS.iter().filter(|tool| tool.action != Action::Write(Writing::Delegate))
}

pub(super) fn find(name: &str) -> Result<&'static Tool, Refusal> {
    served().find(|tool| tool.name == name).ok_or_else(|| {
        let hint = suggest::hint(name, "tools", served().map(|tool| tool.name));
        Refusal::invalid(format!("no tool is called {}", quoted(name)), hint)
    })
}

pub(super) fn offered(types: &Types) -> Vec<rmcp::model::Tool> {
    let declared = listed(types.types.keys().filter(|r#type| r#type.kind() == Kind::Declared));
    let describe = |tool: &'static Tool| {
        let is_for_declared = tool.action == Action::Write(Writing::Post) && !declared.is_empty();
        let own = if is_for_declared {
            format!(" The team's own types: {}.", clip(&declared, 300))
        } else {
            String::new()
        };
        let described =
            rmcp::model::Tool::new(tool.name, format!("{}{own}", tool.about), tool.schema(|_| true));
        let annotations = ToolAnnotations::new();
        let annotations =
            if tool.only_reads() { annotations.read_only(true) } else { annotations.destructive(false) };
        (tool.is_allowed(types) || is_for_declared).then(|| described.with_annotations(annotations))
    };
    served().filter_map(describe).collect()
}
