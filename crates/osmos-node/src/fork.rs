//! Copies the start of a space's log into a new space, while no server has either.

use osmos_kernel::{Kernel, Logged};
use osmos_model::{AgentName, Event, Refusal, Seq, SpaceName, record::Chain};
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

/// The last event to copy, the one after it, and the log's last. The cut never falls within a commit.
fn find_cut(source: &Source, space: &SpaceName, cut: Cut) -> Result<(Seq, Option<Event>, Seq), Refusal> {
    let (Cut::After(seq) | Cut::Before(seq)) = cut;
    // The first event of the commit that is being read, and the event before that.
    let mut commit: Option<(Event, Seq)> = None;
    let mut last = Seq(0);
    let mut found = None;
    let mut is_there = false;
    let look = |item: Item| {
        let Item::Record(record) = item else { return Ok(()) };
        let logged = Logged::open_envelope(&record);
        let event = logged.map_err(|damage| Error::Damaged { space: space.clone(), damage })?.event;
        if commit.as_ref().is_none_or(|(first, _)| !is_committed_with(first, &event)) {
            if found.is_none() && is_there {
                found = Some((last, event.clone()));
            }
            commit = Some((event.clone(), last));
        }
        is_there |= event.seq == seq;
        if event.seq == seq && matches!(cut, Cut::Before(_)) {
            found = commit.clone().map(|(first, before)| (before, first));
        }
        last = event.seq;
        Ok::<_, Error>(())
    };
    let head = source.read(space, look).map_err(unavailable)?.seq;
    match found {
        _ if !is_there => {
            Err(Refusal::invalid(format!("{space} has no event {seq}"), format!("its last is {head}")))
        }
        Some((Seq(0), _)) => {
            Err(Refusal::invalid(format!("{seq} is of the making of the space"), "name a later event"))
        }
        Some((shared, next)) => Ok((shared, Some(next), head)),
        None => Ok((head, None, head)),
    }
}

/// The log doesn't mark its commits. The drafts of one, and the events that they cause, have one time.
fn is_committed_with(first: &Event, event: &Event) -> bool {
    event.time == first.time && (event.from == first.from || event.from == AgentName::OSMOS)
}
