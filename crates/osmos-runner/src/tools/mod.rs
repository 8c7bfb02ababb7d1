//! The tools from outside that the team file gives a model: commands, and those of MCP servers.

mod content;
mod mcp;
mod schema;

use std::sync::Arc;

use osmos_guard::calls::Hold;
use osmos_model::{Body, Digest, Refusal, call::CallOutcome, limits, team::Tool, text::grouped};
use osmos_repo::Job;
use serde_json::{Value, json};

use self::mcp::Server;
use crate::{
    fork::{ChangedFile, Listing},
    member::Member,
    output::Output,
    provider::ToolSpec,
};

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
    is_marked_read_only: bool,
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
                let added = toolbox.add(
                    full_name,
                    description.unwrap_or_default(),
                    &json!(tool.input_schema),
                    settings,
                    server,
                );
                added.is_marked_read_only =
                    tool.annotations.is_some_and(|hints| hints.read_only_hint == Some(true));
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
    ) -> &mut OutsideTool {
        let mut offered = ToolSpec::safe_name(&name);
        if self.find(&offered).is_some() {
            offered = ToolSpec::safe_name(&format!("t{}_{name}", self.tools.len()));
        }
        let spec = ToolSpec {
            name: offered,
            description: about.to_owned(),
            parameters: schema::of_arguments(schema),
        };
        self.tools.push(OutsideTool {
            name,
            spec,
            settings: settings.clone(),
            is_marked_read_only: false,
            server,
        });
        self.tools.last_mut().expect("it has just been added")
    }

    /// By the name under which it is offered.
    pub(crate) fn find(&self, name: &str) -> Option<&OutsideTool> {
        self.tools.iter().find(|tool| tool.spec.name == name)
    }
}

impl OutsideTool {
    /// What is held during a call.
    pub(crate) fn hold(&self, args: &Body) -> Result<Hold, Refusal> {
        let name = self.server.as_ref().map_or(&self.name, |(_, name)| name);
        Hold::for_call(&self.settings, name, self.is_marked_read_only, args)
    }

    /// Starts its server again if that has ended, so that a call which could not be made is not taken for one that was cut off.
    pub(crate) async fn prepare(&self, member: &Member) -> Result<(), Refusal> {
        match &self.server {
            Some((server, _)) => server.revive(member, &self.settings).await,
            None => Ok(()),
        }
    }

    pub(crate) fn is_command(&self) -> bool {
        self.server.is_none()
    }

    /// Of what it runs, or where it is.
    pub(crate) fn identity(&self) -> Digest {
        let Tool { command, mcp, url, .. } = &self.settings;
        Digest::of(json!([command, mcp, url]).to_string().as_bytes())
    }

    /// Its output, and what it has changed in the agent's folder. A fork takes both from its original if it can.
    pub(crate) async fn run_or_recall(
        &self,
        member: &Member,
        args: &Body,
        circumstances: Digest,
    ) -> Result<(Output, Vec<ChangedFile>), Refusal> {
        let folder = member.folder();
        let results = member.run.recording.as_ref().map(|recording| &recording.results);
        if let Some(recorded) = results
            .and_then(|all| all.next(&self.spec.name, &json!(args), circumstances, self.is_marked_read_only))
        {
            member.note(format!("gets the recorded result of {}, which is not run again", self.name));
            recorded.files.iter().try_for_each(|file| file.repeat(&recorded.folder, &folder))?;
            return Ok((recorded.output, recorded.files));
        }
        let before = self.is_command().then(|| Listing::of(&folder));
        let output = self.run(member, args).await;
        let mut files = before.map(|before| before.changes_in(&folder)).unwrap_or_default();
        for file in &mut files {
            file.blank(&member.secrets());
        }
        Ok((output, files))
    }

    async fn run(&self, member: &Member, args: &Body) -> Output {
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
