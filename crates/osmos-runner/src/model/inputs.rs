//! What a conversation's opening shows of the run's input files: all of them if they fit, and else the best passages.

use osmos_client::Result;
use osmos_model::{Code, team::Tool, text::counted};

use super::{Work, room::IMAGE_TOKENS};
use crate::{
    files::{Content, INPUTS, Shelf, best_passages, labelled},
    provider::Image,
};

/// Every later call carries what the opening shows, so past this it is cheaper to search.
const WHOLE_TOKENS: usize = 24_000;
/// The same for a part of the goal, which seldom needs every file.
const WHOLE_TOKENS_FOR_A_PART: usize = 4_000;
const PASSAGE_TOKENS: usize = 2_000;
/// A small model is misled by a near miss more than it is helped by a further passage.
const PASSAGE_TOKENS_FOR_SMALL: usize = 600;
const NAMES_SHOWN: usize = 5;

#[derive(Default)]
pub(super) struct ShownInputs {
    pub(super) text: String,
    pub(super) images: Vec<Image>,
    /// Whether there is more to read than this.
    pub(super) has_more: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Tables {
    AsTheyAre,
    Labelled,
}

impl Work<'_> {
    /// The files are behind the same gate as the message that announces them. The team file may also grant them by name.
    pub(super) async fn may_read_inputs(&self) -> Result<bool> {
        let own_tools = &self.member.run.plan.team.tools;
        let grants =
            |name: &String| name == Tool::FILES || (name == Tool::INPUTS && !own_tools.contains_key(name));
        if self.member.agent.tools.iter().any(grants) {
            return Ok(self.member.run.plan.work.join(INPUTS).is_dir());
        }
        let Some(announcement) = self.member.run.inputs.get() else { return Ok(false) };
        match self.member.client.event(*announcement).await {
            Err(error) if error.code() == Code::NotFound => Ok(false),
            event => Ok(event?.body.contains_key("text")),
        }
    }

    /// All the files that the agent may read.
    pub(super) async fn shelf(&self) -> Result<Shelf> {
        let work = self.may_read_inputs().await?.then_some(&*self.member.run.plan.work);
        Ok(Shelf::of(work, self.has_own_folder().then(|| self.member.folder()).as_ref()))
    }

    pub(super) async fn inputs_text(&self, may_read: bool, room: usize) -> ShownInputs {
        if !may_read {
            return ShownInputs::default();
        }
        let said = |field| self.event.as_ref().and_then(|event| event.text(field)).unwrap_or_default();
        let task = format!("{} {}", said("title"), said("text"));
        let whole = room.min(if said("class") == "goal" { WHOLE_TOKENS } else { WHOLE_TOKENS_FOR_A_PART });
        let passages =
            (room / 2).min(if self.endpoint.is_small() { PASSAGE_TOKENS_FOR_SMALL } else { PASSAGE_TOKENS });
        let work = self.member.run.plan.work.clone();
        let is_small = self.endpoint.is_small();
        let show = move || {
            let shelf = Shelf::of(Some(&work), None);
            let with_labels =
                is_small.then(|| whole_files(&shelf, |_| true, whole, Tables::Labelled)).flatten();
            with_labels.unwrap_or_else(|| show(&shelf, &task, whole, passages))
        };
        tokio::task::spawn_blocking(show).await.unwrap_or_default()
    }
}

fn show(shelf: &Shelf, task: &str, whole_tokens: usize, passage_tokens: usize) -> ShownInputs {
    if let Some(all) = whole_files(shelf, |_| true, whole_tokens, Tables::AsTheyAre) {
        return all;
    }
    let names: Vec<&str> = shelf.files.keys().take(NAMES_SHOWN).map(String::as_str).collect();
    let more = if shelf.files.len() > names.len() { " and more" } else { "" };
    let mut text = format!(
        "You have {}, too long to show: {}{more}.\n",
        counted(shelf.files.len(), "file"),
        names.join(", ")
    );

    let is_named =
        |name: &str| name.rsplit('/').next().is_some_and(|name| name.contains('.') && task.contains(name));
    let named = whole_files(shelf, is_named, whole_tokens / 2, Tables::AsTheyAre)
        .filter(|named| !named.text.is_empty());
    let passages = || best_passages(shelf, task, passage_tokens);
    if let Some(named) = named {
        return ShownInputs { text: format!("{text}\n{}", named.text), has_more: true, ..named };
    }
    if let Some(passages) = passages() {
        text += &format!("These passages match your task best.\n\n{passages}");
    }
    ShownInputs { text, images: Vec::new(), has_more: true }
}

/// The chosen files in full, or `None` if they take more than `most` tokens.
fn whole_files(
    shelf: &Shelf,
    is_chosen: impl Fn(&str) -> bool,
    mut most: usize,
    tables: Tables,
) -> Option<ShownInputs> {
    let mut shown = ShownInputs::default();
    for (name, file) in shelf.files.iter().filter(|(name, _)| is_chosen(name)) {
        let name = name.strip_prefix(INPUTS).unwrap_or(name).trim_start_matches('/');
        let part = match file.content() {
            Content::Text(text) if !osmos_tokens::fits(&text, most) => return None,
            Content::Text(text) => {
                let table = (tables == Tables::Labelled).then(|| labelled(name, &text)).flatten();
                format!("{name}:\n{}\n\n", table.unwrap_or(text).trim_end())
            }
            Content::Unreadable(cause) => format!("[{name} can't be read: {cause}]\n\n"),
            Content::Image(image) => {
                most = most.checked_sub(IMAGE_TOKENS)?;
                shown.images.push(image);
                format!("[{name} is image {}]\n\n", shown.images.len())
            }
        };
        most -= osmos_tokens::fits(&part, most).then(|| osmos_tokens::count(&part))?;
        shown.text += &part;
    }
    Some(shown)
}
