//! The order that a checklist implies: numbered lists, phases, and the steps of a generated plan.

use std::collections::HashMap;

use serde_json::Value;

use super::{
    labels::{self, Dialect, Label},
    outline::Outline,
};
use crate::{
    Error,
    graph::Graph,
    markdown::{Kind, Line},
};

/// Groups of tasks, in which each task waits for the whole group before its own.
///
/// Only unfinished tasks join a group, and an empty group is passed over. So if B is ticked, C waits for A.
#[derive(Default)]
struct Sequence {
    previous: Vec<usize>,
    current: Vec<usize>,
}

impl Sequence {
    fn start_group(&mut self) {
        if !self.current.is_empty() {
            self.previous = std::mem::take(&mut self.current);
        }
    }

    fn add(&mut self, task: usize, graph: &mut Graph) -> Result<(), Error> {
        if graph.is_unfinished(task) {
            self.current.push(task);
        }
        graph.wait_for(task, &self.previous)
    }
}

/// Makes each step of a numbered list wait for the step before it.
///
/// A step with no checkbox stands for the outermost tasks that are nested in it.
pub(super) fn order_numbered_lists(
    outline: &Outline,
    dialect: Dialect,
    graph: &mut Graph,
) -> Result<(), Error> {
    let mut tasks_of_step = vec![Vec::new(); outline.items.len()];
    for (index, task) in outline.tasks.iter().enumerate() {
        // A task with a label gets its order from that.
        if !graph.is_unfinished(index) || dialect.label_of(task.checkbox.title).is_some() {
            continue;
        }
        let mut step = Some(task.item);
        while let Some(item) = step {
            tasks_of_step[item].push(index);
            step = outline.items[item].parent.filter(|&parent| outline.items[parent].task.is_none());
        }
    }

    // For each step, the nearest one at or before it that has unfinished tasks.
    let mut last_with_tasks: Vec<Option<usize>> = Vec::new();
    for (index, item) in outline.items.iter().enumerate() {
        let previous = item.previous_step.and_then(|step| last_with_tasks[step]);
        if let Some(previous) = previous {
            for &task in &tasks_of_step[index] {
                graph.wait_for(task, &tasks_of_step[previous])?;
            }
        }
        last_with_tasks.push(if tasks_of_step[index].is_empty() { previous } else { Some(index) });
    }
    Ok(())
}

pub(super) fn order_by_dialect(
    outline: &Outline,
    lines: &[Line],
    dialect: Dialect,
    parents: &[Option<usize>],
    waits_for_later: &[bool],
    graph: &mut Graph,
) -> Result<(), Error> {
    if dialect == Dialect::Kiro
        && let Some(waves) = waves_in(lines)
    {
        return order_waves(outline, &waves, parents, graph);
    }
    match dialect {
        Dialect::Plain => order_phases(outline, graph),
        Dialect::Kiro | Dialect::SpecKit => order_steps(outline, dialect, parents, waits_for_later, graph),
    }
}

/// Makes the tasks under "Phase 2" wait for those under "Phase 1".
fn order_phases(outline: &Outline, graph: &mut Graph) -> Result<(), Error> {
    let mut phases: Vec<Option<Label>> = Vec::new();
    for section in &outline.sections {
        let inherited = section.parent.and_then(|parent| phases[parent].clone());
        phases.push(inherited.or_else(|| phase_number(section.heading)));
    }

    let mut sequence = Sequence::default();
    let mut current_phase = None;
    for (index, task) in outline.tasks.iter().enumerate() {
        let Some(phase) = &phases[task.section] else { continue };
        if Some(phase) < current_phase {
            sequence = Sequence::default();
        } else if Some(phase) > current_phase {
            sequence.start_group();
        }
        current_phase = Some(phase);
        if graph.entries[index].parent.is_none() {
            sequence.add(index, graph)?;
        }
    }
    Ok(())
}

fn phase_number(heading: &str) -> Option<Label> {
    let mut words = heading.trim_start_matches(|c: char| !c.is_alphabetic()).split_whitespace();
    let is_phase = words.next()?.eq_ignore_ascii_case("phase");
    labels::numbers(words.next()?.trim_end_matches(|c: char| !c.is_alphanumeric())).filter(|_| is_phase)
}

/// The labelled subtasks so far of one task, or the labelled tasks that have no parent.
#[derive(Default)]
struct Steps {
    sequence: Sequence,
    first_label: Option<Label>,
    /// The section of the last step, if that step may run beside the next.
    parallel_in: Option<usize>,
}

/// Makes each labelled task wait for the one before it. Adjacent tasks that are marked `[P]` run in parallel.
fn order_steps(
    outline: &Outline,
    dialect: Dialect,
    parents: &[Option<usize>],
    waits_for_later: &[bool],
    graph: &mut Graph,
) -> Result<(), Error> {
    let mut steps_by_parent: HashMap<Option<usize>, Steps> = HashMap::new();
    for (index, task) in outline.tasks.iter().enumerate() {
        let Some(label) = dialect.label_of(task.checkbox.title) else { continue };
        let steps = steps_by_parent.entry(parents[index]).or_default();
        // Labels that start again are another plan's.
        if steps.first_label.as_ref() == Some(&label) {
            *steps = Steps::default();
        }
        steps.first_label.get_or_insert(label);

        let mut words = task.checkbox.title.split_whitespace();
        let is_parallel = words.any(|word| word.contains("[P]") || word == "(P)");
        if !is_parallel || steps.parallel_in != Some(task.section) {
            steps.sequence.start_group();
        }
        steps.parallel_in = is_parallel.then_some(task.section);

        if waits_for_later[index] {
            // What the task says beats its place, so the tasks after it don't wait for it.
            graph.wait_for(index, &steps.sequence.previous)?;
        } else {
            steps.sequence.add(index, graph)?;
        }
    }
    Ok(())
}

/// Kiro's dependency graph, which is a code block such as `{"waves": [{"tasks": ["1.1", "2.1"]}]}`.
fn waves_in(lines: &[Line]) -> Option<Vec<Vec<Label>>> {
    let is_fence = |line: &Line| line.content.starts_with("```");
    lines.split(|line| line.kind != Kind::Code || is_fence(line)).find_map(|block| {
        let json: String = block.iter().map(|line| line.raw).collect();
        let graph: Value = serde_json::from_str(&json).ok()?;
        let label = |task: &Value| Dialect::Kiro.read(&task.as_str().map_or(task.to_string(), str::to_owned));
        let wave = |wave: &Value| Some(wave["tasks"].as_array()?.iter().filter_map(label).collect());
        graph["waves"].as_array()?.iter().map(wave).collect()
    })
}

/// Makes each wave wait for the wave before it.
fn order_waves(
    outline: &Outline,
    waves: &[Vec<Label>],
    parents: &[Option<usize>],
    graph: &mut Graph,
) -> Result<(), Error> {
    let label_of = |task: usize| Dialect::Kiro.label_of(outline.tasks[task].checkbox.title);
    let labelled: Vec<(Label, usize)> =
        (0..outline.tasks.len()).filter_map(|task| Some((label_of(task)?, task))).collect();
    let mut is_parent = vec![false; outline.tasks.len()];
    for parent in labelled.iter().filter_map(|(_, task)| parents[*task]) {
        is_parent[parent] = true;
    }
    let mut unplaced: HashMap<Label, usize> =
        labelled.iter().filter(|(_, task)| !is_parent[*task]).cloned().collect();

    let mut sequence = Sequence::default();
    for wave in waves {
        sequence.start_group();
        for task in wave.iter().filter_map(|label| unplaced.remove(label)) {
            sequence.add(task, graph)?;
        }
    }

    // Waves leave out checkpoints. A checkpoint waits for its siblings above it, back to the last checkpoint.
    let mut siblings_above: HashMap<Option<usize>, Vec<usize>> = HashMap::new();
    for (label, task) in labelled {
        if graph.is_unfinished(task) {
            let above = siblings_above.entry(parents[task]).or_default();
            if unplaced.contains_key(&label) {
                graph.wait_for(task, &std::mem::take(above))?;
            }
            above.push(task);
        }
    }
    Ok(())
}
