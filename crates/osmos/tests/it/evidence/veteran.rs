//! A log is posted in `main`, and one worker is given each question in turn as a task.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use osmos_model::{Draft, Kind, Seq, api::BriefRequest};
use osmos_node::{Caller, Clock, Embedder, Entropy, Holder, Node};
use serde_json::json;

use super::{Log, Outcome};

/// For each budget, what the worker's fresh brief gave for each question. Time must be paused, so that each brief
/// comes after the background has done all that it can.
pub(crate) async fn briefs(
    log: &Log,
    budgets: &[u32],
    model: Option<Arc<dyn Embedder>>,
) -> Vec<Vec<Outcome>> {
    let store = Arc::new(osmos_store::Memory::default());
    let node = Node::open(store, "admin", Clock::System, Entropy::from_system().unwrap()).await.unwrap();
    model.into_iter().for_each(|model| node.find_meaning_with(model));
    let names: BTreeSet<&str> =
        log.events.iter().map(|said| &*said.from).chain(["asker", "worker"]).collect();
    let agents: String = names.iter().map(|name| format!("[agents.{name}]\n")).collect();
    let team = format!("preset = 'open'\nimmune.mode = 'off'\n{agents}");
    node.set_team("log", "admin", team.as_bytes()).await.unwrap();
    let admin = node.caller("log", "admin").unwrap();
    let mut callers = BTreeMap::new();
    for name in names {
        let token = admin.issue(Holder::Agent(name.into()), Default::default()).await.unwrap().token;
        callers.insert(name, node.caller("log", &token).unwrap());
    }

    let worker = &callers["worker"];
    let mut seqs = Vec::new();
    let mut outcomes = vec![Vec::new(); budgets.len()];
    for question in &log.questions {
        for said in &log.events[seqs.len()..question.after] {
            seqs.push(
                post(&callers[&*said.from], Draft::new(Kind::Message, json!({"text": said.text}))).await,
            );
        }
        let asked = Draft::new(Kind::Delegate, json!({"title": question.text}));
        let task = post(&callers["asker"], Draft { to: vec!["worker".into()], ..asked }).await;
        post(worker, Draft::new(Kind::TaskTake, json!({"task": task}))).await;
        tokio::time::sleep(Duration::from_secs(1)).await;
        for (budget, outcomes) in budgets.iter().zip(&mut outcomes) {
            let request =
                BriefRequest { fresh: Some(true), budget: Some(*budget), ..BriefRequest::default() };
            let brief = worker.brief(request).await.unwrap();
            let shows = |line: usize| brief.events.contains(&seqs[line]) && !brief.cut.contains(&seqs[line]);
            outcomes.push(question.outcome(shows, brief.tokens as usize));
        }
        post(worker, Draft::new(Kind::TaskDone, json!({"task": task, "result": "It is answered."}))).await;
    }
    node.stop().await;
    outcomes
}

async fn post(caller: &Caller, draft: Draft) -> Seq {
    caller.post(draft.into()).await.unwrap().events[0].seq
}
