//! An agent that is a model. It has a conversation for each task, and a turn takes one as far as it can go.

mod ask;
mod calls;
mod choice;
mod compact;
mod conclude;
mod earlier;
mod inputs;
pub(crate) mod mail;
mod offer;
mod opening;
mod room;
mod server;
mod written;

use std::{
    collections::{BTreeMap, btree_map},
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use osmos_client::{Client, Result};
use osmos_model::{
    Event, Kind, Seq,
    api::{Presence, Status, Types},
};
use tokio::sync::{Mutex, OnceCell};

use self::room::Calibration;
use crate::{
    Endpoint,
    conversation::{Conversation, Entry, Next, Subject, Told, Transcript, Wants},
    member::Member,
    tools::Toolbox,
    turn::Ending,
};

const NOTHING_COMES: &str =
    "Nobody is working on anything, so nothing more will come. Give your final answer now.";

/// What a model agent keeps between its turns.
#[derive(Default)]
pub(crate) struct Memory {
    open: Mutex<Open>,
    toolbox: OnceCell<Toolbox>,
    /// Whether it has something to do that no brief would wake it for.
    has_work: AtomicBool,
}

/// Its conversations that have not ended.
#[derive(Default)]
struct Open {
    conversations: BTreeMap<Subject, Conversation>,
    transcripts: BTreeMap<Subject, Transcript>,
    calibration: Calibration,
}

/// One conversation, during one turn.
struct Work<'a> {
    member: &'a Member,
    endpoint: &'a Endpoint,
    toolbox: &'a Toolbox,
    open: &'a mut Open,
    /// What the agent may post.
    types: Types,
    subject: Subject,
    /// The task or the request.
    event: Option<Event>,
    /// The space as this step began.
    status: Status,
    /// The seq of this turn's record.
    turn: Seq,
    setbacks: server::Setbacks,
}

impl Memory {
    pub(crate) fn has_work(&self) -> bool {
        self.has_work.load(Ordering::Relaxed)
    }

    /// Tells a model that waits in vain, for `patience` or longer, to finish with what it has. Returns whether one did.
    /// One that awaits a reply or an outcome is told only if there is no `patience`, which means that none can come.
    pub(crate) async fn nudge(&self, patience: Option<Duration>) -> Result<bool> {
        let mut open = self.open.lock().await;
        let waits_in_vain = |conversation: &Conversation| {
            let has_waited =
                |patience| conversation.idle_for() >= patience && conversation.awaited().is_empty();
            matches!(conversation.next(), Next::Wait)
                && conversation.question().is_none()
                && patience.is_none_or(has_waited)
        };
        let mut owing = open.conversations.iter_mut().filter(|(subject, _)| **subject != Subject::Mail);
        let Some((_, conversation)) = owing.rfind(|(_, conversation)| waits_in_vain(conversation)) else {
            return Ok(false);
        };
        conversation.add([Entry::Told(Told {
            text: NOTHING_COMES.into(),
            wants: Wants::Answer,
            is_fault: false,
        })])?;
        self.has_work.store(true, Ordering::Relaxed);
        Ok(true)
    }

    /// Logs "outcome unknown" for each call that the end of a run has cut off.
    pub(crate) async fn wind_up(&self, client: &Client) -> Result<()> {
        for conversation in self.open.lock().await.conversations.values_mut() {
            calls::settle_cut_off(client, conversation).await?;
        }
        Ok(())
    }
}

pub(crate) async fn take_turn(member: &Member, memory: &Memory, endpoint: &Endpoint) -> Result<Ending> {
    // If this turn is broken off, as by a halt, another must follow.
    memory.has_work.store(true, Ordering::Relaxed);
    let mut open = memory.open.lock().await;
    let types = member.client.types().await?;
    let Some(subject) = open.choose(member, &types).await? else {
        memory.has_work.store(false, Ordering::Relaxed);
        return Ok(Ending::Over);
    };

    member.report(Presence::Busy).await?;
    if !member.agent.tools.is_empty() {
        member.sync().await?;
    }
    let toolbox = match memory.toolbox.get_or_try_init(|| Toolbox::open(member)).await {
        Ok(toolbox) => toolbox,
        Err(refusal) => {
            return Ok(Ending::Unfit(format!("can't work: {}; {}", refusal.detail, refusal.hint)));
        }
    };
    let event = match subject.event() {
        Some(seq) => Some(member.as_it_stands(seq).await?),
        None => None,
    };
    let work = Work {
        member,
        endpoint,
        toolbox,
        open: &mut open,
        types: types.clone(),
        subject,
        event,
        status: member.client.status().await?,
        turn: member.record(serde_json::json!({"turns": 1, "task": subject.task()})).await?,
        setbacks: server::Setbacks::default(),
    };
    let ending = work.carry_on().await?;

    open.refresh(member, &types).await?;
    let has_work = open.ready().is_some() || !member.takeable().await?.is_empty();
    memory.has_work.store(has_work, Ordering::Relaxed);
    Ok(ending)
}

impl Open {
    /// The conversation to go on with: one that is ready, else that of a new task, else one about the mail.
    async fn choose(&mut self, member: &Member, types: &Types) -> Result<Option<Subject>> {
        self.refresh(member, types).await?;
        if !self.has_begun_work()
            && let Some(subject) = self.find_work(member, types).await?
        {
            return Ok(Some(subject));
        }
        if self.collect_mail(member, types).await? {
            return Ok(Some(Subject::Mail));
        }
        // The mail that was just acknowledged may have announced a task or a request. Nothing announces it again.
        self.refresh(member, types).await?;
        self.find_work(member, types).await
    }

    /// A conversation that is ready, after taking a task if there was none.
    async fn find_work(&mut self, member: &Member, types: &Types) -> Result<Option<Subject>> {
        if self.ready().is_none() && member.take_work().await? {
            self.refresh(member, types).await?;
        }
        Ok(self.ready())
    }

    /// Keeps one conversation for each task that the agent holds, one for each reply that it owes, and one for mail.
    async fn refresh(&mut self, member: &Member, types: &Types) -> Result<()> {
        let leases = member.client.status().await?.leases;
        let mut subjects = vec![Subject::Mail];
        subjects.extend(leases.iter().filter_map(|lease| lease.task).map(Subject::Task));
        if may_post(types, Kind::Reply) {
            let requests =
                member.client.inbox().await?.into_iter().filter(|event| event.kind() == Kind::Request);
            subjects.extend(requests.map(|request| Subject::Request(request.seq)));
        }
        self.conversations
            .retain(|subject, conversation| subjects.contains(subject) && !conversation.is_outdated());
        self.transcripts.retain(|subject, _| self.conversations.contains_key(subject));

        for subject in subjects {
            if let btree_map::Entry::Vacant(place) = self.conversations.entry(subject) {
                place.insert(load(member, subject).await?);
            }
        }
        for lease in leases {
            let conversation = lease.task.and_then(|task| self.conversations.get_mut(&Subject::Task(task)));
            let Some(conversation) = conversation else { continue };
            if let (Some(task), Some(last)) =
                (lease.task, conversation.lease().filter(|last| *last != lease.lease))
            {
                let meanwhile = earlier::calls_by_others(member, task, last).await?;
                conversation
                    .add([Entry::Retaken(lease.lease)].into_iter().chain(meanwhile.map(Entry::News)))?;
            }
        }
        Ok(())
    }

    fn ready(&self) -> Option<Subject> {
        let is_ready = |(subject, conversation): &(&Subject, &Conversation)| {
            let is_unused = **subject == Subject::Mail && conversation.opening().is_none();
            !is_unused && !matches!(conversation.next(), Next::Wait)
        };
        self.conversations.iter().find(is_ready).map(|(subject, _)| *subject)
    }

    /// Whether the model has been shown a task or a request that has not ended.
    fn has_begun_work(&self) -> bool {
        self.conversations.iter().any(|(subject, it)| *subject != Subject::Mail && it.opening().is_some())
    }
}

/// A worker's folder outlives spaces, so a file there may be from another space of the same name.
async fn load(member: &Member, subject: Subject) -> Result<Conversation> {
    let mut conversation = Conversation::load(&member.run.plan.work, &member.name, subject)?;
    if let Some((seq, id)) = conversation.opening().and_then(|opening| opening.anchor) {
        match member.client.event(seq).await {
            Ok(event) if event.id == id => {}
            Err(error) if error.code() != osmos_model::Code::NotFound => return Err(error),
            _ => conversation.clear()?,
        }
    }
    calls::settle_cut_off(&member.client, &mut conversation).await?;
    Ok(conversation)
}

fn may_post(types: &Types, kind: Kind) -> bool {
    types.types.contains_key(kind.name())
}

impl Work<'_> {
    /// Goes on until the conversation ends or has to wait.
    async fn carry_on(mut self) -> Result<Ending> {
        loop {
            self.open.refresh(self.member, &self.types).await?;
            if !self.open.conversations.contains_key(&self.subject) {
                return Ok(Ending::Over);
            }
            self.status = self.member.client.status().await?;
            let next = self.conversation().next();
            // An answer that is ready still passes a halt.
            if !matches!(next, Next::Conclude(_) | Next::CutOff(_)) {
                self.status.check_not_stopped()?;
            }
            let ending = match next {
                Next::Wait => Some(Ending::Over),
                Next::Ask => self.ask().await?,
                Next::Conclude(answer) => self.conclude(&answer).await?,
                Next::Call(call) => self.call(&call).await.map(|()| None)?,
                Next::CutOff(_) => calls::settle_cut_off(&self.member.client, self.conversation_mut())
                    .await
                    .map(|()| None)?,
            };
            if let Some(ending) = ending {
                return Ok(ending);
            }
        }
    }

    fn conversation(&self) -> &Conversation {
        &self.open.conversations[&self.subject]
    }

    fn conversation_mut(&mut self) -> &mut Conversation {
        self.open.conversations.get_mut(&self.subject).expect("each step checks that it is open")
    }

    fn add(&mut self, entries: impl IntoIterator<Item = Entry>) -> Result<()> {
        Ok(self.conversation_mut().add(entries)?)
    }

    fn may_post(&self, kind: Kind) -> bool {
        may_post(&self.types, kind)
    }

    fn lease(&self) -> Option<Seq> {
        let task = self.subject.task()?;
        self.status.task_lease(Some(task)).map(|held| held.lease)
    }
}
