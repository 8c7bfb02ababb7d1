//! An agent's work in the main checkout, where its commits stand among the user's and other agents'.
//!
//! Its own part is what has changed, since it took its task, in the files that it holds. That part alone becomes a
//! commit on top of the team's branch, and the user's branch is left as it is.

use osmos_model::{Code, Refusal};

use crate::{
    Result, TaskName,
    flaw::named,
    git,
    git::{changed, fork_of, is_ancestor, text_at},
    lines::hunks,
    message::subject,
    work::{Work, before, named_commit, repaired_commit},
};

impl Work<'_> {
    pub(crate) async fn own_part_of(&mut self, head: &str) -> Result<String> {
        let workshop = self.workshop;
        let root = &workshop.checkout.root;
        if let Some(broken) = self.task.and_then(|(task, _)| repaired_commit(task)) {
            let hint = format!("{}, and run `osmos done` there", workshop.how_to_get(broken));
            return Err(Refusal::invalid("a repair can't be made in the main checkout", hint));
        }
        let base = self.base(head).await?;
        let tip = workshop.tip().await?;
        let earlier = match self.task {
            Some((task, _)) => workshop.unmerged(&TaskName::of(task)).await,
            None => None,
        };
        // A task that was sent back has lost its holds, and those files are still its own.
        let earlier_files = match &earlier {
            Some(earlier) => changed(root, &fork_of(root, &tip, earlier).await?, earlier).await?,
            None => Vec::new(),
        };
        let is_own =
            |file: &String| self.holds(file) || workshop.is_never_held(file) || earlier_files.contains(file);
        let (own, others): (Vec<_>, Vec<_>) = changed(root, &base, head).await?.into_iter().partition(is_own);
        self.doubt_unheld(&others, &tip, head, own.is_empty()).await?;
        let newly_own = Vec::from_iter(
            own.iter().filter(|file| !earlier_files.contains(file) && !self.is_inherited(file)),
        );
        self.doubt_shared(&newly_own, &base, &tip).await;

        if own.is_empty() {
            return Ok(tip);
        }
        if others.is_empty() && is_ancestor(root, &base, &tip).await {
            return Ok(head.to_owned());
        }
        self.transplant(&base, head, &own).await
    }

    /// The checkout's commit as it was when the work began.
    async fn base(&self, head: &str) -> Result<String> {
        let workshop = self.workshop;
        let root = &workshop.checkout.root;
        let Some((task, taken)) = self.task else {
            workshop.make_branch(head).await?;
            return fork_of(root, head, &workshop.tip().await?).await;
        };
        let mut base = match &self.take {
            Some(take) => fork_of(root, &take.base, head).await?,
            None => git(root, &["rev-list", "--first-parent", "--max-count=1", &before(taken), head]).await?,
        };
        if base.is_empty() {
            base = git(root, &["rev-list", "--first-parent", "--max-parents=0", head]).await?;
        }
        workshop.note_take(task, &base).await?;
        workshop.make_branch(&base).await?;
        let fork = fork_of(root, head, &workshop.tip().await?).await?;
        Ok(if is_ancestor(root, &base, &fork).await { fork } else { base })
    }

    /// Someone else may have committed to a file after the task was taken, and before the agent first edited it.
    /// An edit's hold names the commit that the checkout had then.
    async fn doubt_shared(&mut self, own: &[&String], base: &str, tip: &str) {
        let checkout = &self.workshop.checkout;
        let root = &checkout.root;
        let mut shared = Vec::new();
        for file in own {
            let holds = self.status.own_intents().filter(|hold| checkout.is_held_by(hold, file));
            let Some(earlier) = holds.min_by_key(|hold| hold.seq).and_then(named_commit) else { continue };
            if is_ancestor(root, earlier, base).await {
                continue;
            }
            let at_base = text_at(root, base, file).await;
            let [then, merged] = [text_at(root, earlier, file).await, text_at(root, tip, file).await];
            let merged = hunks(&at_base, &merged);
            if hunks(&at_base, &then).iter().any(|hunk| !hunk.touches_any(&merged)) {
                shared.push(file);
            }
        }
        if !shared.is_empty() {
            self.doubts.push(format!(
                "It would also merge changes to {} that were committed before you edited there. If they are your user's, ask first",
                named(&shared)
            ));
        }
    }

    /// A file that nobody holds may have been changed by the user, or by the agent in its shell.
    async fn doubt_unheld(&mut self, committed: &[String], tip: &str, head: &str, has_none: bool) -> Result {
        let workshop = self.workshop;
        let unmerged = changed(&workshop.checkout.root, tip, head).await?;
        let mut unheld = Vec::from_iter(committed.iter().filter(|file| unmerged.contains(file)).cloned());
        if has_none {
            unheld.extend(workshop.uncommitted().await?);
        }
        unheld.retain(|file| !self.others_hold(file));
        if !unheld.is_empty() {
            self.doubts.push(format!(
                "It leaves out the changes to {}, as your user's. If any are yours, `hold` those files and commit them",
                named(&unheld)
            ));
        }
        Ok(())
    }

    /// Makes the change from `base` to `head` in `files` a commit on top of the branch.
    async fn transplant(&self, base: &str, head: &str, files: &[String]) -> Result<String> {
        let workshop = self.workshop;
        let message = self.task.map_or(format!("Work of {}", self.status.you), |(task, _)| subject(task));
        let merge = workshop.begin_merge().await?;
        let bench = &merge.bench;
        bench.reset(base).await?;
        bench.restore(head, files).await?;
        let part = bench.commit(&message).await?;

        bench.reset(&merge.from).await?;
        let conflicts = bench.apply(&["cherry-pick", "--no-commit", &part]).await?;
        let commit = bench.commit(&message).await?;
        if conflicts.is_empty() {
            return Ok(commit);
        }
        if let Some((task, _)) = self.task {
            workshop.keep(&TaskName::of(task), &commit).await?;
        }
        Err(Refusal::new(
            Code::Conflict,
            format!("this work conflicts with {} in {}", workshop.branch()?, named(&conflicts)),
            format!(
                "if it builds on your user's commits, ask them to run `osmos merge`, and try again. \
                 Otherwise {}, resolve the markers, commit, and run `osmos done` there",
                workshop.how_to_get(&commit)
            ),
        ))
    }
}
