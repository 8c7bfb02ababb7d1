//! A Markdown checklist, including the `tasks.md` of Kiro and of Spec Kit.

mod checkbox;
mod earlier;
mod labels;
mod outline;
mod sequence;

use std::time::SystemTime;

use self::{labels::Dialect, outline::Outline};
use crate::{
    Error, Item,
    error::FORMATS_HINT,
    front_matter::FrontMatter,
    graph::Graph,
    identity::{self, Checkbox, Scope},
    markdown,
    state::State,
};

/// Adds an entry for each checkbox, so that a task's index in the outline is its index in the graph.
pub(crate) fn read(text: &str, file: Option<&str>, now: SystemTime, graph: &mut Graph) -> Result<(), Error> {
    let body = FrontMatter::read(text).map_or(text, |front_matter| front_matter.body);
    let lines = markdown::lines(body)?;
    let outline = Outline::of(&lines);
    if outline.tasks.is_empty() && outline.strays.is_empty() {
        let hint = format!("write each task on a line, as `- [ ] Fix the login test`. {FORMATS_HINT}");
        return Err(Error::invalid("the file has no checklist", hint));
    }

    let dialect = Dialect::of(&outline, file, text);
    let first_line = text[..text.len() - body.len()].matches('\n').count();
    let mut earlier_reads = earlier::read(text, file);
    for task in &outline.tasks {
        let section = &outline.sections[task.section];
        let mut state = task.checkbox.state(dialect, now);
        state.restrict(section.hold.clone());
        let item = Item {
            title: task.checkbox.title.to_owned(),
            text: task.text(),
            source: section.heading.to_owned(),
            priority: task.checkbox.priority,
            ..Item::default()
        };
        graph.add(item, state);

        let root = || Scope::Root(file.unwrap_or(section.heading).to_owned());
        graph.identities.checkboxes.push(Checkbox {
            scope: task.nested_in.map_or_else(root, Scope::Under),
            title: task.checkbox.title.to_owned(),
            heading: section.heading.to_owned(),
            earlier: earlier_reads.remove(&(first_line + task.line)),
        });
    }
    assign_ids(graph);

    let parents = labels::parents(&outline, dialect);
    assign_parents(&parents, graph);
    let waits_for_later = labels::link_mentions(&outline, dialect, graph)?;
    // Only a stated blocker explains why a task is marked as blocked. The step before it doesn't.
    graph.hold_unexplained_blocks();
    sequence::order_numbered_lists(&outline, dialect, graph)?;
    sequence::order_by_dialect(&outline, &lines, dialect, &parents, &waits_for_later, graph)?;

    for (title, reason) in outline.strays {
        graph.add(Item { title: title.to_owned(), ..Item::default() }, State::Dropped(reason.into()));
    }
    Ok(())
}

fn assign_ids(graph: &mut Graph) {
    let checkboxes = &graph.identities.checkboxes;
    for (index, id) in identity::ids_from_file(checkboxes).into_iter().enumerate() {
        let item = &mut graph.entries[index].item;
        item.earlier_id = checkboxes[index].earlier_id().filter(|earlier| *earlier != id).map(str::to_owned);
        item.id = id;
    }
}

/// Makes each task a subtask of the nearest unfinished task above it, whose priority is its default.
fn assign_parents(parents: &[Option<usize>], graph: &mut Graph) {
    for (index, &parent) in parents.iter().enumerate() {
        let Some(parent) = parent else { continue };
        let parent = if graph.is_unfinished(parent) { Some(parent) } else { graph.entries[parent].parent };
        let inherited = parent.and_then(|parent| graph.entries[parent].item.priority);
        let entry = &mut graph.entries[index];
        entry.parent = parent;
        entry.item.priority = entry.item.priority.or(inherited);
    }
}
