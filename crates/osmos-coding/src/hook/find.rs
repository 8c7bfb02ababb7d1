//! Which agent a hook is for, in the repository that it works in and in any other that it edits.

use std::path::{Path, PathBuf};

use osmos_client::variable;
use osmos_model::{Code, Refusal, api::Presence, team::CodingClient};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{Moment, dialect::Input};
use crate::{
    Project, Result,
    link::Link,
    process::Process,
    seats::{Claimant, Seat, Seats},
    settings::Ledger,
};

/// Where the clients tell their hooks which folder a session began in.
const STARTED_IN: [&str; 3] = ["CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR", "CURSOR_PROJECT_DIR"];

/// `None` where Osmos is not in use. The hooks are the user's, so they run in every repository.
pub(super) async fn home_link(
    client: CodingClient,
    moment: Moment,
    input: &mut Input,
) -> Result<Option<Link>> {
    let folder = input.folder();
    let mut project = Project::of(&folder);
    if let Some(given) = Link::given(&project).await? {
        return Ok(Some(given));
    }
    if !project.is_set_up() {
        // Its shell may have gone into a nested repository, or out of its own.
        let started_in = STARTED_IN.into_iter().filter_map(variable).map(PathBuf::from);
        let mut near =
            started_in.chain(folder.ancestors().map(Path::to_owned)).map(|path| Project::of(&path));
        let Some(own) = near.find(|project| project.is_set_up() && seat_in(project, input).is_some()) else {
            return Ok(None);
        };
        project = own;
    }
    if client == CodingClient::Cursor && matches!(moment, Moment::BeforeTool | Moment::AfterTool) {
        adopt_cursors_subagent(&project, input).await?;
    }
    if moment == Moment::End && seat_in(&project, input).is_none() {
        return Ok(None);
    }
    seated(&project, client, moment, input).await.map(Some)
}

pub(super) async fn seated(
    project: &Project,
    client: CodingClient,
    moment: Moment,
    input: &Input,
) -> Result<Link> {
    let who = Claimant {
        client: Some(client),
        session: input.session(),
        name: None,
        host: Process::host(),
        server: None,
        takes_over: moment == Moment::Start,
    };
    // Its parent is then whatever adopts orphans. As an agent, that would never end, and the user's shells would be its own.
    if has_lost_its_client() {
        return Err(Refusal::new(Code::Unavailable, "its client has ended", "start that again"));
    }
    let is_at_work =
        matches!(moment, Moment::Prompt | Moment::BeforeTool | Moment::AfterTool) && input.agent_id.is_none();
    Link::seated(project, &who, is_at_work.then_some(Presence::Busy)).await
}

/// Whether nobody reads this hook's output any more.
fn has_lost_its_client() -> bool {
    let stdout = std::io::stdout();
    let mut output = [PollFd::new(&stdout, PollFlags::OUT)];
    _ = poll(&mut output, Some(&Timespec::default()));
    output[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
}

/// The repositories, other than its own, in which the session has edited.
pub(super) fn visited(input: &Input, home: Option<&Project>) -> Vec<Project> {
    let others =
        Ledger::load().projects.into_iter().filter(|data| home.is_none_or(|home| home.data != *data));
    let projects = others.filter_map(|data| {
        Some(Project::of(&Seats::peek_in(&data).into_iter().find(|seat| is_for(seat, input))?.worktree))
    });
    projects.filter(Project::is_set_up).collect()
}

/// Whether an edit may clash with another agent's. This needs no daemon.
pub(super) fn edits_beside_others(input: &Input) -> bool {
    let is_other = |seat: &Seat| !is_for(seat, input) && seat.life.is_alive();
    input.edits().iter().any(|edit| Seats::peek(&Project::of(&edit.path)).iter().any(is_other))
}

fn seat_in(project: &Project, input: &Input) -> Option<Seat> {
    Seats::peek(project).into_iter().find(|seat| is_for(seat, input))
}

fn is_for(seat: &Seat, input: &Input) -> bool {
    input.session().is_some_and(|id| seat.sessions.contains(&id))
}

/// Cursor gives a subagent a conversation of its own, and names its parent only as it starts and stops. So a conversation
/// that begins with a tool, while a subagent has started and has none yet, is that subagent's.
async fn adopt_cursors_subagent(project: &Project, input: &mut Input) -> Result {
    let Some(session) = input.session().filter(|_| seat_in(project, input).is_none()) else { return Ok(()) };
    let mut seats = Seats::open(project).await?;
    let known = seats.live.iter().position(|seat| seat.children.contains(&session));
    let expecting =
        || seats.live.iter().position(|seat| seat.running_children > 0 && seat.expected_children > 0);
    let Some(place) = known.or_else(expecting) else { return Ok(()) };
    let parent = &mut seats.live[place];
    if known.is_none() {
        parent.expected_children -= 1;
        parent.children.push(session);
    }
    input.adopt_by(parent.sessions.first().cloned().unwrap_or_default());
    seats.save(&seats.live[place])
}
