//! Where the agent's work is. This process stays in the folder where its client began, and the agent may not.

use osmos_model::{Seq, api::Status};
use osmos_repo::{Checkout, Workshop};

use super::{Call, Relay};
use crate::{Result, link::Link, memo::Memo, workplace::Workplace};

impl Relay {
    /// The checkout that the caller is in, as its hooks last saw.
    pub(super) fn callers_checkout(&self, link: &Link, call: &Call) -> Checkout {
        let memo = Memo::peek(&self.project, link.client.token());
        let of_call = memo.callers.iter().find(|(id, _)| Some(id) == call.id.as_ref()).map(|(_, root)| root);
        let checkout = of_call.or(memo.worktrees.last()).map(|root| Checkout::of(root));
        checkout.filter(|checkout| self.is_ours(checkout)).unwrap_or(self.project.checkout.clone())
    }

    /// The checkout that has the work on `task`: the caller's own if that has any, or else one that it has left.
    pub(super) async fn workshop_of(
        &self,
        link: &Link,
        call: &Call,
        status: &Status,
        task: Option<Seq>,
    ) -> Result<Workshop> {
        let team = self.project.workshop()?;
        let task = status.task_lease(task).and_then(|lease| lease.task);
        let holds = status.own_intents().filter(|intent| intent.cites("during") == task);
        let mut edited =
            Vec::from_iter(holds.filter_map(|hold| Some(Checkout::of(hold.text("checkout")?.as_ref()))));
        edited.reverse();

        // It may only have looked into another agent's worktree.
        let places = Workplace::all(&self.project);
        let is_anothers = |checkout: &Checkout| {
            places.iter().any(|place| place.token != link.client.token() && place.checkout == *checkout)
        };
        let memo = Memo::peek(&self.project, link.client.token());
        let visited =
            memo.worktrees.iter().rev().map(|root| Checkout::of(root)).filter(|it| !is_anothers(it));

        let present = self.callers_checkout(link, call);
        let candidates = Vec::from_iter([present.clone()].into_iter().chain(edited.clone()).chain(visited));
        for checkout in candidates.into_iter().filter(|checkout| self.is_ours(checkout)) {
            let workshop = team.at(checkout);
            let has_work = if workshop.checkout.is_linked() {
                workshop.unmerged_files().await.is_ok_and(|files| !files.is_empty())
            } else {
                edited.contains(&workshop.checkout)
            };
            if has_work {
                return Ok(workshop);
            }
        }
        Ok(team.at(present))
    }

    /// What an agent is told of its checkout, when it has taken `task`.
    pub(super) async fn begin_task(
        &self,
        link: &Link,
        call: &Call,
        task: Seq,
        checkout: &Checkout,
    ) -> Result<String> {
        self.jobs.forget_ended(call.subagent());
        link.memo(|memo| _ = memo.worktrees.drain(..memo.worktrees.len().saturating_sub(1))).await?;
        let workshop = self.project.workshop()?.at(checkout.clone());
        let task = call.client(link)?.event(task).await?;
        if workshop.rules.branch.is_none() || task.cites("reviews").is_some() {
            return Ok(String::new());
        }
        // The task is taken, so a fault of git's must not read as a refusal of that.
        let advice = workshop
            .begin_task(&task)
            .await
            .unwrap_or_else(|refusal| vec![format!("{}; {}.", refusal.detail, refusal.hint)]);
        Ok(format!("\n{}", advice.join("\n")))
    }

    fn is_ours(&self, checkout: &Checkout) -> bool {
        checkout.common_dir.is_some() && checkout.common_dir == self.project.checkout.common_dir
    }
}
