//! The structure of a checklist: its sections, its list items and how they nest.

use super::checkbox::Checkbox;
use crate::{
    markdown::{Kind, Line, Marker},
    state::State,
};

/// An item is nested in another if it is indented by at least the width of `- `.
const NESTING_COLUMNS: usize = 2;

/// Every task keeps a copy of its heading, so a longer one is cut.
const MAX_HEADING_BYTES: usize = 512;

#[derive(Default)]
pub(super) struct Outline<'a> {
    pub(super) sections: Vec<Section<'a>>,
    /// Every list item, with or without a checkbox.
    pub(super) items: Vec<ListItem<'a>>,
    pub(super) tasks: Vec<Task<'a>>,
    /// Lines that look like work and are no tasks, each with the reason.
    pub(super) strays: Vec<(&'a str, &'static str)>,
}

/// The lines from one heading to the next. The first section has no heading.
#[derive(Default)]
pub(super) struct Section<'a> {
    pub(super) heading: &'a str,
    pub(super) parent: Option<usize>,
    level: usize,
    /// What a heading such as "On hold" says about the work below it.
    pub(super) hold: Option<State>,
}

pub(super) struct ListItem<'a> {
    pub(super) parent: Option<usize>,
    pub(super) task: Option<usize>,
    /// The numbered item that this one continues.
    pub(super) previous_step: Option<usize>,
    /// The first item of its list.
    list: usize,
    content: &'a str,
    /// The task whose description its lines are: its own, or the nearest above it.
    owner: Option<usize>,
}

/// A list item with a checkbox.
pub(super) struct Task<'a> {
    pub(super) checkbox: Checkbox<'a>,
    pub(super) line: usize,
    pub(super) section: usize,
    pub(super) item: usize,
    pub(super) nested_in: Option<usize>,
    description: Vec<&'a str>,
}

impl Task<'_> {
    /// Its description, without the indent that all its lines share.
    pub(super) fn text(&self) -> String {
        let indent = |line: &&str| line.chars().take_while(|c| c.is_whitespace()).count();
        let shared = self.description.iter().filter(|line| !line.trim().is_empty()).map(indent).min();
        let mut text = String::from(if self.checkbox.is_optional { "This task is optional.\n" } else { "" });
        for line in &self.description {
            text.extend(line.chars().skip(shared.unwrap_or_default()));
            text.push('\n');
        }
        text.trim().to_owned()
    }
}

/// A list item that later lines may be nested in.
struct OpenItem {
    item: usize,
    column: usize,
    quotes: usize,
    children: Siblings,
}

impl OpenItem {
    fn contains(&self, line: &Line, is_item: bool) -> bool {
        let least_column = self.column + if is_item { NESTING_COLUMNS } else { 1 };
        if line.quotes == self.quotes {
            line.column >= least_column
        } else {
            line.quotes > self.quotes && line.indent >= least_column
        }
    }
}

/// The items so far at one level of nesting.
#[derive(Default)]
struct Siblings {
    /// The first item of the list that the next item would join.
    list: Option<usize>,
    last_step: Option<Step>,
}

struct Step {
    item: usize,
    number: u32,
    section: usize,
    /// Whether anything but a numbered item has followed it.
    is_interrupted: bool,
}

impl Step {
    /// Whether an item with this number is the next step. Adjacent items may all be numbered `1.`, but after
    /// a paragraph or a heading it is the number that tells a continued list from a new one.
    fn continues_with(&self, number: u32, section: usize) -> bool {
        if section != self.section {
            self.number.checked_add(1) == Some(number)
        } else {
            !self.is_interrupted || number > self.number
        }
    }
}

impl Siblings {
    fn interrupt(&mut self) {
        if let Some(step) = &mut self.last_step {
            step.is_interrupted = true;
        }
    }
}

#[derive(Default)]
struct Builder<'a> {
    outline: Outline<'a>,
    open: Vec<OpenItem>,
    top_level: Siblings,
    /// The task that the line above belongs to, unless that line ends a paragraph.
    continued: Option<usize>,
}

impl<'a> Outline<'a> {
    pub(super) fn of(lines: &[Line<'a>]) -> Self {
        // A file whose only checklist is indented by four spaces doesn't mean it as an example.
        let has_unindented_task =
            lines.iter().any(|line| line.kind == Kind::Text && checkbox_in(line).is_some());
        let mut builder = Builder::default();
        builder.outline.sections.push(Section::default());
        for (index, line) in lines.iter().enumerate() {
            let kind = match line.kind {
                Kind::IndentedCode if !has_unindented_task => Kind::Text,
                // A rule below `[ ] this` makes it a heading by accident.
                Kind::Heading(_) if checkbox_in(line).is_some() => Kind::Text,
                kind => kind,
            };
            builder.read_line(index, line, kind);
        }
        builder.outline.note_items_without_checkbox();
        builder.outline
    }

    /// Notes the plain items in a list of tasks. Those that describe a task, or group tasks, are not lost.
    fn note_items_without_checkbox(&mut self) {
        let mut lists_tasks = vec![false; self.items.len()];
        let mut groups_tasks = vec![false; self.items.len()];
        for (index, item) in self.items.iter().enumerate().rev() {
            lists_tasks[item.list] |= item.task.is_some();
            if let Some(parent) = item.parent {
                groups_tasks[parent] |= item.task.is_some() || groups_tasks[index];
            }
        }
        for (index, item) in self.items.iter().enumerate() {
            if item.owner.is_none()
                && lists_tasks[item.list]
                && !groups_tasks[index]
                && !item.content.is_empty()
            {
                self.strays.push((item.content.trim_end(), "it has no checkbox"));
            }
        }
    }
}

impl<'a> Builder<'a> {
    fn read_line(&mut self, index: usize, line: &Line<'a>, kind: Kind) {
        let continued = self.continued.take();
        if line.is_blank() {
            self.describe("");
            return;
        }
        let checkbox = checkbox_in(line).filter(|_| kind == Kind::Text);
        let is_item = kind == Kind::Text && (line.marker.is_some() || checkbox.is_some());
        while self.open.last().is_some_and(|open| !open.contains(line, is_item)) {
            self.open.pop();
        }
        if checkbox.is_none() {
            self.outline.strays.extend(stray_in(line, kind));
        }
        if is_item {
            self.add_item(index, line, checkbox);
            self.continued = self.owner();
            return;
        }

        self.siblings().interrupt();
        self.siblings().list = None;
        match kind {
            Kind::Heading(level) if self.open.is_empty() => self.add_section(line.content, level),
            Kind::Comment => {}
            Kind::Text if self.open.is_empty() => {
                // CommonMark lets a paragraph go on without its indent. A label or a tag starts something new.
                let starts_anew =
                    line.content.starts_with(['<', '*', '-', '=', '|']) || line.raw.ends_with(':');
                if let Some(task) = continued.filter(|_| !starts_anew && line.quotes == 0) {
                    self.outline.tasks[task].description.push(line.content);
                    self.continued = Some(task);
                }
            }
            Kind::Text => {
                self.describe(line.raw);
                self.continued = self.owner();
            }
            Kind::Heading(_) | Kind::Code | Kind::IndentedCode | Kind::Unclosed => self.describe(line.raw),
        }
    }

    fn add_item(&mut self, index: usize, line: &Line<'a>, checkbox: Option<Checkbox<'a>>) {
        let item = self.outline.items.len();
        let section = self.outline.sections.len() - 1;
        let nested_in = self.owner();
        let task = checkbox.is_some().then_some(self.outline.tasks.len());
        match checkbox {
            Some(checkbox) => {
                let task = Task { checkbox, line: index, section, item, nested_in, description: Vec::new() };
                self.outline.tasks.push(task);
            }
            None => self.describe(line.raw),
        }

        let siblings = self.siblings();
        let list = *siblings.list.get_or_insert(item);
        let mut previous_step = None;
        if let Some(Marker::Number(number)) = line.marker {
            let last_step = siblings.last_step.replace(Step { item, number, section, is_interrupted: false });
            previous_step =
                last_step.filter(|step| step.continues_with(number, section)).map(|step| step.item);
        } else {
            siblings.interrupt();
        }

        let parent = self.open.last().map(|open| open.item);
        let owner = task.or(nested_in);
        self.outline.items.push(ListItem { parent, task, previous_step, list, content: line.content, owner });
        self.open.push(OpenItem {
            item,
            column: line.column,
            quotes: line.quotes,
            children: Siblings::default(),
        });
    }

    fn add_section(&mut self, content: &'a str, level: usize) {
        let sections = &mut self.outline.sections;
        let mut parent = sections.len() - 1;
        while sections[parent].level >= level {
            parent = sections[parent].parent.unwrap_or_default();
        }
        let heading = clipped_heading(content.trim().trim_matches('#').trim());
        let hold = State::from_label(heading).or_else(|| sections[parent].hold.clone());
        sections.push(Section { heading, parent: Some(parent), level, hold });
    }

    /// Adds a line to the description of the task that it is nested in, if any.
    fn describe(&mut self, text: &'a str) {
        let quotes = self.open.last().map_or(0, |open| open.quotes);
        let unquoted = text.splitn(quotes + 1, '>').last().unwrap_or_default();
        if let Some(task) = self.owner() {
            self.outline.tasks[task].description.push(unquoted.trim_end());
        }
    }

    fn owner(&self) -> Option<usize> {
        self.outline.items[self.open.last()?.item].owner
    }

    fn siblings(&mut self) -> &mut Siblings {
        self.open.last_mut().map_or(&mut self.top_level, |open| &mut open.children)
    }
}

pub(super) fn clipped_heading(heading: &str) -> &str {
    &heading[..heading.floor_char_boundary(MAX_HEADING_BYTES)]
}

fn checkbox_in<'a>(line: &Line<'a>) -> Option<Checkbox<'a>> {
    Checkbox::read(line.content, line.marker.is_some())
}

/// An open checkbox in a place where it is no task, although its writer may have meant one.
fn stray_in<'a>(line: &Line<'a>, kind: Kind) -> Option<(&'a str, &'static str)> {
    let open_title =
        || checkbox_in(line).filter(|checkbox| !checkbox.is_ticked()).map(|checkbox| checkbox.title);
    let starts_with_box = |text: &str| {
        let line = Line::new(text);
        checkbox_in(&line).is_some_and(|checkbox| checkbox.is_empty_box())
    };
    let content = line.content.trim_end();
    match kind {
        Kind::IndentedCode => Some((open_title()?, "it is indented so far that Markdown reads it as code")),
        Kind::Unclosed => Some((open_title()?, "it is in a code fence or a comment that is never closed")),
        Kind::Heading(_) if starts_with_box(content.trim_start_matches('#')) => {
            Some((content.trim_start_matches(['#', ' ']), "its checkbox is in a heading"))
        }
        Kind::Text if content.contains('|') && content.split('|').any(starts_with_box) => {
            Some((content, "its checkbox is in a table"))
        }
        Kind::Text if line.marker.is_some() && content.contains("[ ]") && !content.contains('`') => {
            Some((content, "its checkbox is not at its start"))
        }
        Kind::Text | Kind::Heading(_) | Kind::Code | Kind::Comment => None,
    }
}
