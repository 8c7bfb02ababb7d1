//! What an agent hears when its wait for a file is over.

use std::{collections::BTreeSet, mem};

use osmos_model::{AgentName, text::listed};
use osmos_repo::{Ours, Workshop, named};

use crate::{
    Result,
    link::Link,
    memo::{Memo, push_last},
    workplace::Workplace,
};

impl Link {
    /// What to tell the agent, once the files that it was refused are free.
    pub(super) async fn on_freed_files(&self) -> Result<String> {
        if self.memo(|memo| memo.refused.is_empty()).await?
            || !self.client.status().await?.waits_for.is_empty()
        {
            return Ok(String::new());
        }
        let files = self.memo(end_wait).await?;
        let workshop = self.project.workshop()?;
        let outdated = workshop.outdated_files().await.unwrap_or_default();
        let first = match &workshop.rules.branch {
            Some(branch) if files.iter().any(|file| outdated.contains(file)) => {
                format!("Commit, {}, and read", workshop.how_to_get(branch))
            }
            Some(_) | None => "Read".into(),
        };
        let mut text = format!("You may now edit {}. {first} it again first.", named(&files));
        let authors = self.with_unmerged_changes(&workshop, &files).await;
        if !authors.is_empty() {
            text += &format!(
                " What {} changed there is not merged yet, so your copy lacks it. If you change the same lines, whoever finishes last merges the two.",
                listed(authors)
            );
        }
        Ok(text)
    }

    /// The agents in other worktrees whose changes to `files` this one lacks, as while those are in review.
    async fn with_unmerged_changes(&self, workshop: &Workshop, files: &[String]) -> BTreeSet<AgentName> {
        let mut places = Workplace::all(&self.project);
        places.retain(|place| place.checkout.is_linked() && place.checkout != workshop.checkout);
        let mut authors = BTreeSet::new();
        for place in places {
            for file in files {
                if workshop.clash_with(&place.checkout, file, Ours::Rewritten).await.is_some() {
                    authors.insert(place.agent.clone());
                }
            }
        }
        authors
    }
}

/// Returns the files that the agent has waited for. The conflicts that it was shown meanwhile won't stop it again.
fn end_wait(memo: &mut Memo) -> Vec<String> {
    for warning in mem::take(&mut memo.waited_on) {
        push_last(&mut memo.warned, warning);
    }
    mem::take(&mut memo.refused)
}
