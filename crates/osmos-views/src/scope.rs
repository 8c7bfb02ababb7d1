//! Which tasks' and threads' events a read may have. The kernel's `threads` says what belongs to which.

use std::collections::BTreeSet;

use osmos_kernel::{Logged, Reader, families::tasks::Tasks};
use osmos_model::{Seq, Thread};
use osmos_text::terms::Term;

use crate::index::{Found, Seqs, Sight, term_of_root, term_of_thread};

/// The default admits everything.
#[derive(Default)]
pub(crate) struct Scope {
    /// Whether what is private to a task outside it is kept out.
    pub(crate) bars_other_tasks: bool,
    pub(crate) bars_other_threads: bool,
    roots: BTreeSet<Seq>,
    /// Root tasks of the work that are in no thread. Whoever works on one hands out, and hears of, all the threads under it.
    overseen: BTreeSet<Seq>,
    pub(crate) threads: BTreeSet<Thread>,
}

/// Where an event belongs.
pub(crate) struct Belonging {
    pub(crate) root: Option<Seq>,
    pub(crate) thread: Option<Thread>,
}

impl Belonging {
    pub(crate) fn of(logged: &Logged) -> Self {
        Self { root: logged.core.private_to, thread: logged.event.thread.clone() }
    }
}

impl Scope {
    /// That of work on `tasks`, and in `thread`. A task that has ended, or that is hidden from the reader, adds nothing.
    pub(crate) fn of_work(reader: &Reader<'_>, tasks: &[Seq], thread: Option<&Thread>) -> Self {
        let mut scope = Self { bars_other_tasks: true, bars_other_threads: true, ..Self::default() };
        let open = tasks.iter().filter_map(|seq| Some((*seq, reader.kernel.state.get::<Tasks>().get(*seq)?)));
        for (seq, task) in open.filter(|(_, task)| reader.viewer.can_read(&task.heading())) {
            scope.roots.insert(task.root);
            scope.threads.extend(task.thread.clone());
            if seq == task.root && task.thread.is_none() {
                scope.overseen.insert(seq);
            }
        }
        scope.threads.extend(thread.cloned());
        scope
    }

    /// `shares_a_resource` is whether the event is about a resource of the work. That crosses tasks, and never threads.
    pub(crate) fn admits(&self, Belonging { root, thread }: &Belonging, shares_a_resource: bool) -> bool {
        match (root, thread) {
            (Some(root), _) if self.overseen.contains(root) => true,
            (_, Some(thread)) => !self.bars_other_threads || self.threads.contains(thread),
            (Some(root), None) => !self.bars_other_tasks || self.roots.contains(root) || shares_a_resource,
            (None, None) => true,
        }
    }

    /// What the index is asked for, to tell the same of many events.
    pub(crate) fn terms(&self) -> Vec<Term> {
        let roots = self.roots.iter().copied().map(term_of_root);
        roots.chain(self.threads.iter().map(term_of_thread)).collect()
    }

    /// The events that it doesn't admit.
    pub(crate) fn barred(&self, sight: &Sight<'_>, found: &Found, sharing_a_resource: &Seqs) -> Seqs {
        let under = |roots: &BTreeSet<Seq>| {
            found.having_any(&Vec::from_iter(roots.iter().copied().map(term_of_root)))
        };
        let mut barred = Seqs::new();
        if self.bars_other_tasks {
            barred = sight.catalog().private(&sight.range) - sharing_a_resource - under(&self.roots);
        }
        if self.bars_other_threads {
            barred |= sight.catalog().threaded(&sight.range) - under(&self.overseen);
        }
        barred - found.having_any(&Vec::from_iter(self.threads.iter().map(term_of_thread)))
    }
}
