//! The tools from outside that the team file gives a model: commands, and those of MCP servers.

mod content;
mod mcp;
mod record;
mod schema;

use std::sync::Arc;

use osmos_model::{
    Body, Refusal,
    call::CallOutcome,
    limits,
    team::{Piece, Tool, pieces},
    text::grouped,
};
use osmos_repo::Job;
use serde_json::{Value, json};

use self::mcp::Server;
use crate::{member::Member, output::Output, provider::ToolSpec};

pub(crate) use self::record::{Announcement, Begun};

#[derive(Default)]
pub(crate) struct Toolbox {
    pub(crate) tools: Vec<OutsideTool>,
    /// What the MCP servers say of how to use them.
    pub(crate) instructions: Vec<String>,
}

pub(crate) struct OutsideTool {
    /// As the log names it, such as `ops.restart`. Providers take no dot, so `spec` has `ops_restart`.
    pub(crate) name: String,
    pub(crate) spec: ToolSpec,
    settings: Tool,
    /// Its server, and the server's own name for it. A command has none.
    server: Option<(Arc<Server>, String)>,
}

impl Toolbox {
    /// Starts the agent's MCP servers. Each agent has its own.
    pub(crate) async fn open(member: &Member) -> Result<Self, Refusal> {
        let mut toolbox = Self::default();
        for name in &member.agent.tools {
            let Some(settings) = member.run.plan.team.tools.get(name) else { continue };
            if settings.command.is_some() {
                let description = settings.description.as_deref().unwrap_or("Runs a command in your folder.");
                toolbox.add(name.clone(), description, &json!({}), settings, None);
                continue;
            }
            let listing = Server::start(member, name, settings).await?;
            toolbox
                .instructions
                .extend(listing.instructions.map(|text| format!("The server {name} says: {text}")));
            for tool in listing.tools {
                let description = tool.description.as_deref().or(settings.description.as_deref());
                let server = Some((listing.server.clone(), tool.name.to_string()));
                let full_name = format!("{name}.{}", tool.name);
                toolbox.add(
                    full_name,
                    description.unwrap_or_default(),
                    &json!(tool.input_schema),
                    settings,
                    server,
                );
            }
        }
        Ok(toolbox)
    }

    fn add(
        &mut self,
        name: String,
        about: &str,
        schema: &Value,
        settings: &Tool,
        server: Option<(Arc<Server>, String)>,
    ) {
        let mut offered = ToolSpec::safe_name(&name);
        if self.find(&offered).is_some() {
            offered = ToolSpec::safe_name(&format!("t{}_{name}", self.tools.len()));
        }
        let spec = ToolSpec {
            name: offered,
            description: about.to_owned(),
            parameters: schema::of_arguments(schema),
        };
        self.tools.push(OutsideTool { name, spec, settings: settings.clone(), server });
    }

    /// By the name under which it is offered.
    pub(crate) fn find(&self, name: &str) -> Option<&OutsideTool> {
        self.tools.iter().find(|tool| tool.spec.name == name)
    }
}

impl OutsideTool {
    /// The resources that a call acts on.
    pub(crate) fn about(&self, args: &Body) -> Result<Vec<String>, Refusal> {
        self.settings.about.iter().map(|template| fill(template, args)).collect()
    }

    /// Starts its server again if that has ended, so that a call which could not be made is not taken for one that was cut off.
    pub(crate) async fn prepare(&self, member: &Member) -> Result<(), Refusal> {
        match &self.server {
            Some((server, _)) => server.revive(member, &self.settings).await,
            None => Ok(()),
        }
    }

    pub(crate) async fn run(&self, member: &Member, args: &Body) -> Output {
        let limit_s = self.settings.timeout_s.unwrap_or(limits::TOOL_S);
        if let Some((server, name)) = &self.server {
            return server.call(name, args, limit_s).await;
        }
        // A command takes no arguments, so nothing that a model writes reaches its command line.
        let job = Job {
            words: self.settings.command.as_deref().unwrap_or_default(),
            home: &member.run.plan.folder,
            folder: &member.folder().0,
            limit_s,
            secrets: &member.run.plan.workshop.secrets,
            given: &self.settings.secrets,
            variables: &[],
        };
        let ran = match job.run_keeping(limits::TOOL_RESULT_BYTES / 2).await {
            Ok(ran) => ran,
            Err(refusal) => return refusal.into(),
        };
        // How it ended comes first, so that it is on the first page.
        let (printed, ending) = ran.output.rsplit_once('\n').unwrap_or(("", &ran.output));
        let mut output = match ran.passed {
            Some(true) => Output::done(ending),
            Some(false) => Output::new(CallOutcome::Failed, ending),
            None => Output::unknown(&format!("it took more than {limit_s} s")),
        };
        if ran.dropped > 0 {
            output.text +=
                &format!(" The first {} bytes that it printed are not kept.", grouped(ran.dropped as u64));
        }
        output.text += &format!("\n{printed}");
        output
    }
}

/// A call that lacks an argument which names its resource is refused, since it could be about any.
fn fill(template: &str, args: &Body) -> Result<String, Refusal> {
    let part = |piece| match piece {
        Piece::Text(text) => Ok(text.to_owned()),
        Piece::Field { path, is_optional } => match args.get(path) {
            Some(Value::String(text)) => Ok(text.trim().to_owned()),
            Some(Value::Number(number)) => Ok(number.to_string()),
            None if is_optional => Ok(String::new()),
            _ => Err(Refusal::invalid(
                format!("this call needs `{path}`, as a text or a number"),
                "it names the resource that the call acts on",
            )),
        },
    };
    pieces(template).into_iter().map(part).collect()
}
