use osmos_model::{
    api::{IntentStatus, Member, Presence, word},
    line,
    text::{counted, listed},
};

use crate::{
    connect::{Connect, Needs},
    failure::Result,
    output::{Output, summary, table},
};

const GONE: usize = 12;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    connect: Connect,
}

pub(crate) async fn run(args: Args, out: Output) -> Result {
    let work = async |client: &osmos_client::Client| {
        Ok((client.status().await?, client.tasks().await?, client.inbox().await?))
    };
    let (status, tasks, inbox) = args.connect.with(Needs::Space, work).await?;
    let agent = |agent @ Member { name, roles, human, unread, .. }: &Member| {
        let held = tasks.iter().filter(|task| task.holder.as_ref() == Some(name)).map(|task| task.event.seq);
        let roles = listed(human.then_some("human").into_iter().chain(roles.iter().map(AsRef::as_ref)));
        [name.to_string(), roles, agent.doing(), listed(unread), listed(held.take(8))]
    };
    let intent = |IntentStatus { event, stage, until }: &IntentStatus| {
        let until = until.map(|until| until.clock()).unwrap_or_default();
        [
            event.seq.to_string(),
            word(stage),
            event.from.to_string(),
            line::resources(&event.about),
            until,
            summary(event),
        ]
    };
    // A repository sees a new agent with every session, so of those that left with nothing unread, a few will do.
    let mut spare = GONE;
    let is_listed = |agent: &&Member| {
        let is_history = agent.presence == Some(Presence::Gone) && agent.unread.unwrap_or(0) == 0;
        !is_history || spare.checked_sub(1).map(|left| spare = left).is_some()
    };
    out.print(&status, || {
        let open = counted(tasks.len(), "open task");
        let waiting = inbox.len();
        let parts = [
            format!(
                "You are {} in {}, at {}: {open}, {waiting} in your inbox.\n",
                status.you, status.space, status.head
            ),
            table(
                ["HALT", "OF", "UNTIL"],
                status.halts.iter().map(|it| {
                    [
                        it.halt.to_string(),
                        it.scope.to_string(),
                        it.until.map_or("a human resumes it".into(), |until| until.clock()),
                    ]
                }),
            ),
            table(
                ["AGENT", "ROLES", "STATE", "UNREAD", "TASKS"],
                status.agents.iter().filter(is_listed).map(agent),
            ),
            table(["INTENT", "STAGE", "HOLDER", "ABOUT", "UNTIL", "BODY"], status.intents.iter().map(intent)),
        ];
        let archived = if status.archived { "It is archived.\n" } else { "" };
        Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n") + archived
    })
}
