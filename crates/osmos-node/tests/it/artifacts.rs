use osmos_model::{
    Code, Digest, Seq,
    artifact::{ArtifactQuery, ArtifactStage, UploadQuery},
};
use serde_json::json;

use crate::{drafts::*, team::*};

fn team(rules: &str) -> Team {
    Team::with(["ana", "bo", "cy"], &format!("{rules}\n{OPEN}"))
}

impl Team {
    fn content(&self, agent: &str, name: &str, version: Option<Seq>) -> Result<Vec<u8>, Code> {
        self.run(self.caller(agent).artifact(name, &ArtifactQuery { version, room: None }))
            .map_err(|refusal| refusal.code)
    }
}

#[test]
fn a_reviewed_task_is_done_only_by_another_agents_approval_of_its_newest_version() {
    let team = team("");
    let work = team.post("cy", task("write it").and("artifact", "src/a.py").and("class", "code"));
    let next = team.post("cy", task("use it").and("after", [work]));
    team.post("ana", take(work));
    assert_eq!(team.code("ana", done(work)), Code::Denied);
    let first = team.post("ana", draft("artifact.submitted").and("text", "one"));
    assert_eq!(team.last("artifact.submitted").text("hash"), Some(&*Digest::of(b"one").to_string()));
    let review = team.last("task").seq;
    assert_eq!(
        [done(work), take(review), approve(first)].map(|draft| team.code("ana", draft)),
        [Code::NotHolder, Code::Denied, Code::Denied]
    );
    let subagent = team.run(team.caller("ana").subagent("twin")).unwrap();
    let own = osmos_model::Drafts::parse(approve(first).to_string().as_bytes()).unwrap();
    assert_eq!(team.run(subagent.post(own)).err().map(|refusal| refusal.code), Some(Code::Denied));

    team.post("bo", take(review));
    assert_eq!(
        [team.code("bo", done(review)), team.code("cy", approve(first))],
        [Code::Denied, Code::NotHolder]
    );
    let second = team.post("ana", submit("SRC/a.py", "two"));
    assert_says(&team.read("bo").text, "is a newer version");
    assert_eq!(team.code("bo", approve(first)), Code::Conflict);
    team.post("bo", approve(second));
    assert_eq!((team.open_tasks(), team.take_next("ana")), (vec![next], next));
    assert_says(&team.read("cy").text, &format!("{work} has ended as done"));
    assert_eq!(
        [None, Some(first)].map(|version| team.content("cy", "src/a.py", version).unwrap()),
        [b"two", b"one"]
    );
}

#[test]
fn a_rejection_makes_a_repair_with_its_reasons_and_one_durable_count_ends_with_a_human() {
    for goes_on in [true, false] {
        let mut team = team("[[review]]\nby = 'bo'\nrepairs = 2");
        let work = team.post("cy", task("write it").and("artifact", "a").and("takers", "ana"));
        for round in 0..3 {
            team.take_next("ana");
            assert!(
                round == 0
                    || team
                        .brief("ana", json!({"fresh": true}))
                        .text
                        .contains(&format!(r#""reason":"fault {}""#, round - 1))
            );
            let version = team.post("ana", submit("a", "text"));
            assert_eq!(team.code("cy", approve(version)), Code::Denied);
            team.post("bo", reject(version, &format!("fault {round}")));
            assert_eq!(
                team.code("bo", draft("task.take")),
                Code::NothingReady,
                "a repair is for those who could do the work"
            );
            team.restart();
        }
        assert_eq!(
            [draft("task.take"), submit("a", "again")].map(|draft| team.code("ana", draft)),
            [Code::NothingReady, Code::AwaitingHuman]
        );
        team.post("oncall", answer(team.inbox("oncall")[0].seq, goes_on));
        if goes_on {
            team.take_next("ana");
            team.post("bo", approve(team.post("ana", submit("a", "mended"))));
        }
        let closed = team.all("task.closed").into_iter().find(|it| it.cites("task") == Some(work)).unwrap();
        assert_eq!(
            (closed.text("outcome"), team.open_tasks()),
            (Some(if goes_on { "done" } else { "failed" }), vec![])
        );
    }
}

#[test]
fn an_approval_can_be_overturned_and_a_human_has_the_last_word() {
    let team = team("");
    let version = team.post("ana", submit("a", "text"));
    team.post("bo", approve(version));
    assert_eq!(
        [
            team.code("cy", approve(version)),
            team.code("cy", draft("artifact.rejected").and("version", version))
        ],
        [Code::Conflict, Code::Invalid]
    );
    team.post("cy", reject(version, "the tests fail"));
    assert_eq!(
        (team.titles("ana"), team.code("bo", approve(version))),
        (vec!["Repair a".into()], Code::Conflict)
    );
    team.post("oncall", approve(version));
    assert_eq!(
        (team.caller("ana").artifacts().unwrap().artifacts[0].stage, team.open_tasks()),
        (ArtifactStage::Approved, vec![])
    );
}

#[test]
fn work_whose_review_is_cancelled_fails_and_waits_for_nothing() {
    let team = team("");
    team.post("ana", [task("write it").and("artifact", "a"), draft("task.take"), submit("a", "text")]);
    team.post("oncall", cancel(team.last("task").seq));
    assert_eq!((team.open_tasks(), team.last("task.closed").text("outcome")), (vec![], Some("failed")));
}

#[test]
fn bytes_come_back_exact_through_the_gates_and_a_hash_opens_nothing() {
    let rules = "allow = [{ who = 'ana', post = '*' }, { who = 'bo', read = '*' }, { who = 'cy', post = '*', read = 'artifact*', fields = ['hash'] }]";
    let (team, bytes) = (Team::with(["ana", "bo", "cy"], rules), vec![0, 159, 146, 150]);
    let upload = |agent, bytes: &[u8]| {
        let query = UploadQuery { key: Some("logo".into()), ..UploadQuery::default() };
        team.run(team.caller(agent).upload("logo.png", query, bytes.to_vec()))
            .map(|posted| posted.replayed)
            .map_err(|refusal| refusal.code)
    };
    assert_eq!(
        [upload("ana", &bytes), upload("ana", &bytes), upload("ana", &[0]), upload("bo", &[1, 0])],
        [Ok(false), Ok(true), Err(Code::KeyReused), Err(Code::Denied)]
    );
    assert_eq!(team.run(team.store.blob(&SPACE.parse().unwrap(), Digest::of(&[1, 0]))).unwrap(), None);
    assert_eq!(
        [team.content("bo", "logo.png", None), team.content("cy", "logo.png", None)],
        [Ok(bytes.clone()), Err(Code::NotFound)]
    );
    let stolen =
        draft("artifact.submitted").and("artifact", "mine").and("hash", Digest::of(&bytes)).and("bytes", 4);
    assert_eq!(
        [team.code("cy", stolen), team.code("cy", submit("logo.png", "over it"))],
        [Code::Invalid, Code::Taken]
    );
}

#[test]
fn a_name_that_could_not_be_written_out_or_a_text_that_breaks_its_schema_is_refused() {
    let team = team("[[review]]\nartifacts = ['plans']\nschema = { type = 'object', required = ['files'] }");
    team.post("ana", [submit("src/a", ""), submit("plans/a.json", "\u{feff}{\"files\": []}")]);
    for name in ["../a", "/etc/passwd", "a//b", ".git/config", "a\\b", "-rf", "a\nb", "", "plans/b.json"] {
        assert_eq!(team.code("ana", submit(name, "{}")), Code::Invalid, "{name:?}");
    }
    assert_eq!(["src", "src/a/b"].map(|name| team.code("ana", submit(name, ""))), [Code::Conflict; 2]);
}

#[test]
fn neither_a_repair_nor_a_submission_gets_round_a_guard_or_a_review() {
    let team = team("");
    for terms in [task("a").and("artifact", "a.py"), task("b").and("guard", "approval").with("about", [DB])] {
        let work = team.post("cy", terms);
        team.post("ana", take(work));
        assert_eq!(team.code("ana", task("mend").and("repairs", work)), Code::Denied);
    }
    let guarded =
        team.post("cy", task("c").and("artifact", "c.py").and("guard", "intent").with("about", ["host/web"]));
    team.post("bo", take(guarded));
    assert_eq!(team.code("bo", submit("c.py", "x")), Code::Denied);
}

#[test]
fn work_that_a_task_waits_on_is_not_replaced_by_another_agents() {
    let team = team("");
    let [first, second] = ["one", "two"].map(|title| team.post("cy", task(title).and("artifact", "x")));
    let version = team.try_post("ana", [take(first), submit("x", "one")]).unwrap().events[1].seq;
    assert_eq!(team.code("cy", submit("x", "one")), Code::Conflict);
    team.post("bo", take(second));
    assert_eq!(team.code("bo", submit("x", "two")), Code::Conflict);
    team.post("cy", approve(version));
    assert_eq!(team.open_tasks(), [second]);
    team.post("bo", submit("x", "one and two"));
}

#[test]
fn a_human_hears_of_a_review_that_no_agent_may_take_or_none_does() {
    let team = team("review = [{ artifacts = ['own'], by = 'ana' }]");
    let told =
        || team.all("notice").iter().filter(|notice| notice.to.iter().any(|to| &**to == "oncall")).count();
    team.post("ana", [submit("own", "x"), submit("other", "x")]);
    assert_eq!(told(), 1);
    team.advance(3_600);
    assert_eq!(told(), 2);
}

#[test]
fn a_removed_subagents_work_is_still_its_parents() {
    let team = team("");
    let subagent = team.run(team.caller("ana").subagent("twin")).unwrap();
    let version = team
        .run(subagent.post(osmos_model::Drafts::parse(submit("x", "x").to_string().as_bytes()).unwrap()))
        .unwrap()
        .events
        .remove(0);
    team.run(team.caller("admin").remove(version.from.to_string())).unwrap();
    assert_eq!(team.code("ana", approve(version.seq)), Code::Denied);
}

#[test]
fn a_goal_waits_for_a_new_version_of_its_artifact_and_for_a_humans_word_on_it() {
    let steps = "phases = ['make']\nreview = [{ repairs = 0 }]\nreactions.make = { phase = 'make', each = 'task.files', task = { title = 'Write', artifact = '{item}' } }";
    let team = team(steps);
    let goal = team.post("oncall", task("all").and("class", "Goal").and("files", ["a", "b"]));
    let deliver = |name: &str| {
        team.take_next("ana");
        team.post("ana", submit(name, "x"))
    };
    team.post("bo", approve(deliver("a")));
    let (last, mended) = (deliver("b"), team.post("cy", submit("a", "mended")));
    team.post("bo", [approve(last), reject(mended, "worse")]);
    assert_eq!(team.open_tasks(), [goal]);
    team.post("oncall", answer(team.last("escalation").seq, false));
    assert_eq!((team.open_tasks(), team.last("task.closed").text("outcome")), (Vec::new(), Some("failed")));
}
