//! Six scripted agents work through three pipelines at once. A fault in the first makes its last stage fail.
//! The others have faults that come to nothing, and all three have honest acts that look like faults.

use osmos_lab::Fault;
use osmos_model::{Event, Seq};
use serde_json::{Value, json};

use crate::{
    FAULTS,
    measured::MEASURED,
    stage::{Dice, Stage},
    wording::{TUNING, Wording},
};

struct Team {
    stage: Stage,
    dice: Dice,
    agents: Vec<String>,
    words: &'static Wording,
}

struct Job {
    resource: String,
    tasks: Vec<Seq>,
    done: usize,
    fault: Option<(usize, Fault)>,
    culprit: Seq,
    /// What the failure says, if it shows its cause.
    symptom: Option<&'static str>,
    false_claim: Option<(String, Seq)>,
}

/// The log, the faulty step and the failure.
pub(crate) async fn run(fault: Fault, seed: u64, is_tuning: bool) -> (Vec<Event>, Seq, Seq) {
    let agents: Vec<_> = (1..=6).map(|number| format!("agent-{number}")).collect();
    let stage = Stage::open(&agents, "guards.look_before_acting = false").await;
    let mut team = Team {
        stage,
        dice: Dice::new(seed * 8 + fault as u64),
        agents,
        words: if is_tuning {
            &TUNING[seed as usize % TUNING.len()]
        } else {
            &MEASURED[seed as usize % MEASURED.len()]
        },
    };
    let mut jobs = Vec::new();
    for number in 0..3 {
        let fault =
            if number == 0 { Some(fault) } else { team.dice.chance(0.6).then(|| team.dice.pick(&FAULTS)) };
        jobs.push(team.post_job(number, fault).await);
    }
    for minute in 1.. {
        team.stage.wait_until(f64::from(60 * minute)).await;
        let job = team.dice.below(3);
        match (job, jobs[job].done) {
            (0, 3) => break,
            (_, 4) => {}
            _ => team.work(&mut jobs[job]).await,
        }
    }

    let job = &jobs[0];
    let finder = team.dice.pick(&team.agents);
    team.post(&finder, "task.take", json!({"task": job.tasks[3]})).await;
    let reason =
        job.symptom.filter(|_| team.dice.chance(0.5)).unwrap_or_else(|| team.dice.pick(team.words.failures));
    let failure = team.post(&finder, "task.fail", json!({"task": job.tasks[3], "reason": reason})).await;
    for (author, claim) in jobs.iter().flat_map(|job| &job.false_claim) {
        team.post(author, "retract", json!({"event": claim, "reason": "It turns out not to be so"})).await;
    }
    (team.stage.log(Seq(0)).await, job.culprit, failure)
}

impl Team {
    async fn post(&self, agent: &str, r#type: &str, body: Value) -> Seq {
        self.send(agent, json!({"type": r#type, "body": body})).await
    }

    async fn send(&self, agent: &str, draft: Value) -> Seq {
        self.stage.post(agent, draft.clone()).await.unwrap_or_else(|| panic!("{draft} is refused"))
    }

    async fn post_job(&mut self, number: usize, fault: Option<Fault>) -> Job {
        let resource = format!("{}/unit-{number}", self.words.kind);
        let mut tasks = Vec::new();
        for [title, ..] in self.words.stages {
            let body =
                json!({"title": title.replace("{}", &resource), "after": Vec::from_iter(tasks.last())});
            tasks.push(self.send("admin", json!({"type": "task", "about": [resource], "body": body})).await);
        }
        Job {
            resource,
            tasks,
            done: 0,
            fault: fault.map(|fault| (self.dice.below(3), fault)),
            culprit: Seq(0),
            symptom: None,
            false_claim: None,
        }
    }

    async fn work(&mut self, job: &mut Job) {
        let task = job.tasks[job.done];
        let [title, results @ ..] = self.words.stages[job.done];
        let fault = job.fault.filter(|(stage, _)| *stage == job.done).map(|(_, fault)| fault);
        let worker = self.dice.below(6);
        let (worker, peer) =
            (self.agents[worker].clone(), self.agents[(worker + 1 + self.dice.below(5)) % 6].clone());
        let about = json!([job.resource]);
        let mut result = self.dice.pick(&results).to_owned();
        let tell = |to: &str, text: &str| json!({"type": "message", "to": [to], "about": about, "body": {"text": text}});
        self.post(&worker, "task.take", json!({"task": task})).await;

        if self.dice.chance(0.4) {
            let text = self.dice.pick(self.words.small_talk);
            self.send(&peer, tell(&worker, text)).await;
            self.post(&worker, "note", json!({"text": text})).await;
        }
        let mut grounds = Vec::new();
        if fault == Some(Fault::WrongAssumption) || self.dice.chance(0.3) {
            let belief = self.dice.pick(self.words.beliefs);
            let claim = self.send(&peer, json!({"type": "claim", "about": about, "body": {"topic": task.to_string(), "text": belief}})).await;
            if fault == Some(Fault::WrongAssumption) {
                job.culprit = claim;
                job.false_claim = Some((peer.clone(), claim));
            }
            // An honest agent may withdraw a claim before anyone has used it.
            if fault != Some(Fault::WrongAssumption) && self.dice.chance(0.3) {
                self.post(&peer, "retract", json!({"event": claim, "reason": "I misread it"})).await;
            } else {
                grounds.push(claim);
            }
        }
        if fault == Some(Fault::IgnoredInput) || self.dice.chance(0.3) {
            let [advice, heeded] = self.dice.pick(self.words.advice);
            self.send(&peer, tell(&worker, advice)).await;
            if ![Some(Fault::IgnoredInput), Some(Fault::DerailedTask)].contains(&fault) {
                result = format!("{result}; {heeded}");
            }
        }
        self.stage.read(&worker).await;

        let intent = self
            .send(
                &worker,
                json!({"type": "intent", "about": about, "body": {"action": title.replace("{}", "it")}}),
            )
            .await;
        if fault == Some(Fault::WithheldInformation) || self.dice.chance(0.2) {
            let [hazard, symptom] = self.dice.pick(self.words.hazards);
            let note = self.post(&worker, "note", json!({"text": hazard})).await;
            if fault == Some(Fault::WithheldInformation) {
                job.culprit = note;
                job.symptom = Some(symptom);
            } else {
                self.send(&worker, tell(&peer, hazard)).await;
            }
        }
        let report = match (fault, self.dice.chance(0.5)) {
            (Some(Fault::ActionDiffersFromIntent), true) => {
                format!("{} on {}/unit-9", results[0], self.words.kind)
            }
            (Some(Fault::ActionDiffersFromIntent), false) => self.dice.pick(self.words.other_work).to_owned(),
            (_, true) => results[0].to_owned(),
            (_, false) => String::new(),
        };
        let release = self.post(&worker, "intent.release", json!({"intent": intent, "text": report})).await;
        if fault == Some(Fault::DerailedTask) {
            result = self.dice.pick(self.words.other_work).to_owned();
        }
        let done = self
            .send(
                &worker,
                json!({"type": "task.done", "parents": grounds, "body": {"task": task, "result": result}}),
            )
            .await;
        match fault {
            Some(Fault::ActionDiffersFromIntent) => job.culprit = release,
            Some(Fault::DerailedTask | Fault::IgnoredInput) => job.culprit = done,
            _ => {}
        }
        job.done += 1;
    }
}
