//! Copies the start of a space's log into a new space, while no server has either.

use osmos_kernel::{Kernel, Logged};
use osmos_model::{AgentName, Event, Kind, Refusal, Seq, SpaceName, record::Chain};
use osmos_store::{Error, Item, Loader, Source};

use crate::{Clock, Entropy, unavailable};

#[derive(Clone, Copy)]
pub enum Cut {
    After(Seq),
    Before(Seq),
}

pub struct Forked {
    /// The last event that the two spaces share, and the last of the original.
    pub shared: Seq,
    pub head: Seq,
    /// The first that the fork lacks.
    pub next: Option<Event>,
    pub has_open_tasks: bool,
}

/// Adds the space `copy` to `loader`. None of the original's tokens opens it, and it has no webhooks.
pub fn fork(
    source: &Source,
    space: &SpaceName,
    cut: Cut,
    copy: &SpaceName,
    loader: &mut Loader,
) -> Result<Forked, Refusal> {
    let (shared, next, head) = find_cut(source, space, cut)?;
    loader.begin(copy).map_err(unavailable)?;
    let mut kernel = Kernel::new(copy.clone());
    let mut chain = Chain::default();
    let damaged = |damage| Error::Damaged { space: space.clone(), damage };
    let add = |item: Item| {
        if kernel.head() >= shared {
            return Ok(());
        }
        if let Item::Record(record) = &item {
            chain.follow(record).map_err(damaged)?;
            kernel.apply(&Logged::open(record).map_err(damaged)?).map_err(damaged)?;
        }
        loader.add(item)
    };
    source.read(space, add).map_err(unavailable)?;
    // An erasure has changed these events, and only the event that says so makes their hashes right.
    chain.finish().map_err(|_| {
        let detail = format!("an erasure after {shared} has changed what came before it");
        Refusal::invalid(detail, "fork at the erasure, or later")
    })?;

    let has_open_tasks = !kernel.reader_named(&AgentName::ADMIN)?.board().is_empty();
    let seed = Entropy::from_system().map_err(|error| Refusal::unavailable(&error))?.draw();
    for entry in kernel.forked(seed, Clock::System.read()) {
        loader.add(Item::Record(entry.record)).map_err(unavailable)?;
    }
    Ok(Forked { shared, head, next, has_open_tasks })
}

/// Finds the commit that has an event, as the log is read from its start.
struct Finder {
    wanted: Seq,
    /// The commit that is being read, until that is the wanted one.
    commit: Option<Commit>,
    named: Option<Event>,
    /// The first event of the commit after the wanted one.
    after: Option<Event>,
}

struct Commit {
    /// The last event before it.
    before: Seq,
    first: Event,
    last: Seq,
}

impl Finder {
    fn add(&mut self, event: Event) {
        let is_wanted = event.seq == self.wanted;
        match &mut self.commit {
            _ if self.after.is_some() => {}
            Some(commit) if commit.has(&event) => commit.last = event.seq,
            Some(_) if self.named.is_some() => self.after = Some(event.clone()),
            earlier => {
                let before = earlier.as_ref().map_or(Seq(0), |commit| commit.last);
                *earlier = Some(Commit { before, first: event.clone(), last: event.seq });
            }
        }
        if is_wanted {
            self.named = Some(event);
        }
    }
}

impl Commit {
    /// The log doesn't mark its commits. The drafts of one, and the events that they cause, have one time.
    fn has(&self, event: &Event) -> bool {
        event.time == self.first.time && (event.from == self.first.from || event.from == AgentName::OSMOS)
    }
}

/// The last event to copy, the one after it, and the log's last. The cut never falls within a commit.
fn find_cut(source: &Source, space: &SpaceName, cut: Cut) -> Result<(Seq, Option<Event>, Seq), Refusal> {
    let (Cut::After(wanted) | Cut::Before(wanted)) = cut;
    let mut finder = Finder { wanted, commit: None, named: None, after: None };
    let look = |item: Item| {
        if let Item::Record(record) = item {
            let logged = Logged::open_envelope(&record);
            finder.add(logged.map_err(|damage| Error::Damaged { space: space.clone(), damage })?.event);
        }
        Ok::<_, Error>(())
    };
    let head = source.read(space, look).map_err(unavailable)?.seq;
    let (Some(named), Some(commit)) = (finder.named, finder.commit) else {
        return Err(Refusal::invalid(
            format!("{space} has no event {wanted}"),
            format!("its last is {head}"),
        ));
    };
    match cut {
        Cut::After(_) => Ok((commit.last, finder.after, head)),
        Cut::Before(_) if comes_again(&named) => Err(Refusal::invalid(
            format!("{wanted} is a {} from {}, which would only come again", named.r#type, named.from),
            "name what an agent said or did, such as a message, a result or an `agent.call`",
        )),
        Cut::Before(_) => Ok((commit.before, Some(commit.first), head)),
    }
}

/// Whether the medium or the runner posts it, whatever the agents decide.
fn comes_again(event: &Event) -> bool {
    let is_routine = matches!(event.kind(), Kind::Usage | Kind::TaskTake | Kind::AgentResult);
    event.from == AgentName::OSMOS || event.kind().is_bookkeeping() || is_routine
}
