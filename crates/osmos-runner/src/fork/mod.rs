//! A run that goes on from a point in another. This makes its work folder, and [`Recording`] answers its calls.
//!
//! A runner can go on after a kill at any moment. So a fork gets each conversation as it stood at the moment of its last
//! event, and is then simply resumed.

mod numbers;
mod recording;

use std::{
    fs,
    path::{Path, PathBuf},
};

use osmos_model::{AgentName, Refusal, Seq, Timestamp};
use serde::{Deserialize, Serialize};

pub(crate) use self::{
    numbers::Prompt,
    recording::{RecordedReply, Recording},
};
use crate::{
    Folder, INPUT_TEXTS, INPUTS,
    conversation::{self, Entry, Journal, Timed},
    files::FileTool,
};

/// In a fork's work folder.
const ORIGIN: &str = "fork.json";

/// Where a fork leaves the run that it is a copy of.
#[derive(Serialize, Deserialize)]
pub struct Origin {
    /// That run's work folder, from the fork's own.
    pub work: PathBuf,
    /// The last event that the two share, and the last of the original.
    pub shared: Seq,
    pub head: Seq,
    /// The time of the first event that the fork lacks, if it lacks any.
    pub time: Option<Timestamp>,
    /// The sender of that event, if the fork is to do without it.
    pub without: Option<AgentName>,
}

impl Origin {
    /// Fills the fork's folder, `work`, from the original's.
    pub fn copy_work(&self, work: &Path) -> Result<(), Refusal> {
        osmos_repo::private_folder(work)?;
        let original = work.join(&self.work);
        for inputs in [INPUTS, INPUT_TEXTS] {
            copy_files(&original.join(inputs), &work.join(inputs))?;
        }
        for (agent, names) in conversation::all_in(&original) {
            let mut conversations = Vec::new();
            for name in names {
                let entries = Timed::read(&conversation::folder_of(&original, &agent).join(&name))?;
                conversations.push((name, entries));
            }
            self.copy_conversations(&agent, &conversations, work)?;
        }
        let path = work.join(ORIGIN);
        let json = serde_json::to_vec(self).expect("it is plain data");
        fs::write(&path, json).map_err(|error| Refusal::file("write", &path, &error))
    }

    fn is_shared(&self, time: Timestamp) -> bool {
        self.time.is_none_or(|end| time < end)
    }

    fn copy_conversations(
        &self,
        agent: &str,
        all: &[(String, Vec<Timed>)],
        work: &Path,
    ) -> Result<(), Refusal> {
        let shared_in = |entries: &[Timed]| entries.iter().take_while(|it| self.is_shared(it.time)).count();
        // An agent works on one conversation at a time, so the event came from the one that it last added to.
        let last_time = |entries: &[Timed]| entries[..shared_in(entries)].last().map(|last| last.time);
        let sender = all.iter().max_by_key(|(_, entries)| last_time(entries));
        let sender = sender.filter(|_| self.without.as_deref() == Some(agent)).map(|(name, _)| name);

        let mut written = Vec::new();
        for (name, entries) in all {
            let count = shared_in(entries);
            let kept = if Some(name) == sender {
                without_next_event(entries, count)
            } else {
                as_it_stood(entries, count)
            };
            written.extend(files_written(&kept));
            let lines = Vec::from_iter(kept.iter().flat_map(|it| [Entry::At(it.time), it.entry.clone()]));
            if !lines.is_empty() {
                Journal::open(conversation::folder_of(work, agent).join(name))?.append(&lines)?;
            }
        }
        written.sort_by_key(|file| file.time);
        let own = Folder::of_agent(work, agent);
        written.iter().try_for_each(|file| own.write(&file.name.parse()?, file.text.as_bytes()))
    }
}

/// The first `count` entries, in a state from which the same steps follow.
fn as_it_stood(entries: &[Timed], count: usize) -> Vec<Timed> {
    let mut kept = entries[..count].to_vec();
    // A call that was under way is begun again, and then gets its recorded result.
    kept.pop_if(|last| matches!(last.entry, Entry::Started(_)));
    if let (Some(last), Some(Timed { entry: Entry::Replied(_), .. })) = (kept.last(), entries.get(count)) {
        kept.push(Timed { time: last.time, entry: Entry::Asking });
    }
    kept
}

/// The first `count` entries, changed so that the event which came next doesn't come again.
fn without_next_event(entries: &[Timed], count: usize) -> Vec<Timed> {
    let mut kept = entries[..count].to_vec();
    let Some(last) = kept.last() else { return kept };
    let time = last.time;
    let is_tools_result = matches!(last.entry, Entry::Started(_));
    match entries.get(count) {
        // A tool has posted it. The agent is left to believe that it did.
        Some(Timed { entry: entry @ Entry::Returned(_), .. }) if !is_tools_result => {
            kept.push(Timed { time, entry: entry.clone() });
        }
        // It is an answer, or the call of a tool. The reply is taken back, and the model is asked anew.
        _ => {
            let reply = kept.iter().rposition(|it| matches!(it.entry, Entry::Replied(_)));
            kept.truncate(reply.unwrap_or(count));
            kept.push(Timed { time, entry: Entry::AskingAnew });
        }
    }
    kept
}

struct WrittenFile {
    time: Timestamp,
    name: String,
    text: String,
}

/// The log has only the files that were handed in. The others are written again from the calls that wrote them.
fn files_written(entries: &[Timed]) -> Vec<WrittenFile> {
    let file = |(call, returned, time): conversation::TimedCall<'_>| {
        let is_write = call.name == FileTool::Write.name() && returned.has_effect;
        let name = call.args["path"].as_str().filter(|_| is_write)?.to_owned();
        Some(WrittenFile { time, name, text: call.args["text"].as_str()?.to_owned() })
    };
    Timed::calls(entries).into_iter().filter_map(file).collect()
}

fn copy_files(from: &Path, to: &Path) -> Result<(), Refusal> {
    if !from.is_dir() {
        return Ok(());
    }
    let copy = || {
        for (name, _) in Folder(from.to_owned()).list()? {
            let path = to.join(&name);
            fs::create_dir_all(path.parent().unwrap_or(to))?;
            fs::copy(from.join(&name), path)?;
        }
        Ok(())
    };
    copy().map_err(|error| Refusal::file("copy", from, &error))
}
