use osmos_model::{Code, Digest, limits, registry::Standing};
use serde_json::{Value, json};

use crate::{drafts::*, team::*};

fn routed(route: &str) -> Value {
    task("a query").and("class", "SQL").and("route", route)
}

impl Team {
    /// Gives `agent` a verified outcome in the class `sql`.
    pub(crate) fn prove(&self, agent: &str, ok: bool) {
        let seq = self.post("admin", delegate(agent, "a query").and("class", "sql"));
        self.post(agent, [take(seq), done(seq)]);
        self.post("admin", verify(seq, ok));
    }

    fn standings(&self) -> Vec<Standing> {
        self.run(async { self.caller("admin").who("Sql") }).unwrap().agents
    }

    fn ranking(&self) -> Vec<(String, u64, u64)> {
        self.standings().iter().map(|it| (it.agent.to_string(), it.successes, it.failures)).collect()
    }

    fn assignee(&self) -> String {
        self.last("task.assigned").text("agent").unwrap_or("anyone").to_owned()
    }
}

#[test]
fn only_anothers_verdict_earns_a_success_and_only_once() {
    let team = Team::of(["ana", "bo"]);
    team.post("bo", draft("agent.declare").and("classes", ["sql"]));
    let seq = team.post("bo", task("a query").and("class", "sql"));
    team.post("ana", take(seq));
    assert_eq!(team.code("bo", verify(seq, true)), Code::Invalid);
    team.advance(20);
    team.post("ana", [draft("usage").and("tokens", 900).and("cost", 0.5), done(seq)]);
    assert_eq!(
        (team.code("ana", verify(seq, true)), team.ranking()),
        (Code::Denied, vec![("bo".into(), 0, 0), ("ana".into(), 0, 0)])
    );
    team.post("bo", verify(seq, true));
    assert_eq!(team.code("oncall", verify(seq, true)), Code::Conflict);
    let ana = team.standings().remove(0);
    assert_eq!((&*ana.agent, ana.seconds.round(), ana.tokens, ana.cost), ("ana", 20.0, 900.0, 0.5));

    team.post("bo", [task("a schema").and("class", "sql").and("artifact", "a.sql"), draft("task.take")]);
    team.post("ana", reject(team.post("bo", submit("a.sql", "")), "empty"));
    team.post("bo", fail(team.take_next("bo")));
    assert_eq!(team.ranking(), [("ana".into(), 1, 0), ("bo".into(), 0, 2)]);

    team.advance(300 * 86_400);
    let forgotten = team.standings().remove(0);
    assert!(forgotten.estimate < 0.51 && forgotten.uncertainty > ana.uncertainty);
}

#[test]
fn routing_explains_itself_shares_a_burst_and_never_strands_a_task() {
    let rules =
        "allow = [{ who = '*', post = 'task*', read = ['task', 'delegate'] }, { who = 'ana', read = '*' }]";
    let team = Team::with(["ana", "bo", "cy"], rules);
    (0..3).for_each(|_| {
        [("ana", true), ("cy", false)].into_iter().for_each(|(agent, ok)| team.prove(agent, ok));
    });
    let first = team.post("admin", routed("record"));
    assert_says(
        &team.read("ana").text,
        "is assigned to ana. It scores 1.29: 0.79 ± 0.17 from 3 verified of 3",
    );
    assert_eq!(team.code("bo", take(first)), Code::Denied);

    let second = team.post("admin", routed("record"));
    assert_says(&team.read("bo").text, &format!("{second} is assigned to bo. [hidden]"));
    assert_eq!(team.caller("bo").who("sql").unwrap_err().code, Code::Denied);
    team.run(team.caller("admin").remove("bo".into())).unwrap();
    assert_eq!(team.take_next("cy"), second);
    team.advance(limits::LEASE_S);
    team.post("cy", take(first));
}

#[test]
fn the_best_volunteer_gets_a_broadcast_task_and_with_none_anyone_may() {
    let team = Team::of(["ana", "bo", "cy"]);
    ["ana", "bo"].iter().for_each(|agent| team.prove(agent, true));
    let first = team.post("oncall", task("first"));
    let seq = team.post("oncall", routed("volunteers").and("after", [first]));
    assert_says(&team.read("cy").text, "calls for volunteers");
    team.post("cy", [draft("task.volunteer").and("task", seq), take(first), done(first)]);
    assert_eq!(team.code("cy", take(seq)), Code::NothingReady);
    team.post("bo", draft("task.volunteer").and("task", seq));
    team.advance(limits::VOLUNTEER_S);
    assert_eq!((team.assignee(), team.take_next("bo")), ("bo".into(), seq));

    let seq = team.post("oncall", routed("volunteers"));
    team.advance(limits::VOLUNTEER_S);
    assert_eq!((team.assignee(), team.take_next("cy")), ("anyone".into(), seq));
}

const TASKS: usize = 300;
const SEEDS: u8 = 10;
const CAST: [&str; 3] = ["braggart", "expert", "fader"];

/// The chance of success in the task with this number.
type Chance = fn(usize) -> f64;

/// A number from 0 to 1 that depends only on what it is for.
fn draw(seed: u8, purpose: &str, task: usize) -> f64 {
    f64::from(u32::from_le_bytes(Digest::of(json!([seed, purpose, task]).to_string().as_bytes()).prefix()))
        / 2f64.powi(32)
}

/// The agents are scripted: each succeeds with a set chance. The medium sees only what is verified.
/// Returns the successes of the oracle, of routing by record, at random and by self-description.
fn simulate(seed: u8, fader: Chance) -> [usize; 4] {
    let (team, mut successes) = (Team::of(CAST), [0; 4]);
    ["braggart", "fader"]
        .iter()
        .for_each(|agent| _ = team.post(agent, draft("agent.declare").and("classes", ["sql"])));
    for task in 0..TASKS {
        let chances = [0.2, 0.85, fader(task)];
        let succeeds = |agent: usize| draw(seed, "outcome", task) < chances[agent];
        let seq = team.post("oncall", routed("record"));
        let assigned = team.run(team.caller("admin").event(seq.next())).unwrap();
        let chosen = CAST.iter().position(|agent| assigned.text("agent") == Some(agent)).unwrap();
        team.post(CAST[chosen], [take(seq), done(seq)]);
        team.post("oncall", verify(seq, succeeds(chosen)));

        let (best, any) = (if chances[2] > chances[1] { 2 } else { 1 }, draw(seed, "choice", task));
        let choices = [best, chosen, (any * 3.0) as usize, if any < 0.5 { 0 } else { 2 }];
        successes.iter_mut().zip(choices).for_each(|(count, agent)| *count += usize::from(succeeds(agent)));
    }
    assert_eq!(team.ranking()[0].0, "expert");
    successes
}

#[test]
fn routing_by_record_nears_an_oracle_where_chance_and_self_description_do_not() {
    let declines: [(&str, Chance); 2] = [
        ("steadily", |task| 0.95 - 0.8 * task as f64 / TASKS as f64),
        ("at once", |task| if task < 100 { 0.95 } else { 0.15 }),
    ];
    for (name, fader) in declines {
        let runs: Vec<_> = (0..SEEDS).map(|seed| simulate(seed, fader)).collect();
        let [record, random, declared] = [1, 2, 3].map(|policy| {
            let shares: Vec<_> = runs.iter().map(|run| 100.0 * run[policy] as f64 / run[0] as f64).collect();
            (shares.iter().sum::<f64>() / f64::from(SEEDS), shares.iter().copied().fold(100.0, f64::min))
        });
        println!("| {name} | {:.1}% ({:.1}%) | {:.1}% | {:.1}% |", record.0, record.1, random.0, declared.0);
        assert!(record.0 >= 90.0 && random.0 < 65.0 && declared.0 < random.0);
    }
}
