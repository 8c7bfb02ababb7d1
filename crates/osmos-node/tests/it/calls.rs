//! Tool calls in the log, and results that must match a schema.

use osmos_model::{Code, Seq};
use serde_json::{Value, json};

use crate::{drafts::*, team::*};

const APPROVE: &str = "[[approve]]\nactions = ['drop table']\n";

fn event(r#type: &str, body: impl Into<Value>) -> Value {
    json!({"type": r#type, "body": body.into()})
}

fn call(args: impl Into<Value>) -> Value {
    event("agent.call", json!({"tool": "sql", "args": args.into()}))
}

fn result(call: Seq) -> Value {
    event("agent.result", json!({"event": call, "outcome": "done", "text": "3 rows"}))
}

#[test]
fn approval_rules_see_the_arguments_of_a_call_and_of_an_intent() {
    let team = Team::with(["ana"], &format!("{APPROVE}{OPEN}"));
    for args in [
        json!({"query": "DROP TABLE orders"}),
        json!({"batch": [{"query": "select 1;\ndrop\ttable orders"}]}),
        json!({"operation": "drop", "kind": "table"}),
        json!({"drop_table": true}),
    ] {
        assert_eq!(team.code("ana", call(args.clone())), Code::AwaitingHuman, "{args}");
        assert_eq!(team.code("ana", intent(DB).and("args", args)), Code::AwaitingHuman);
    }
    team.post("ana", call(json!({"query": "SELECT * FROM orders"})));
    team.post("ana", call(json!({"pattern": "drop table"})).and("built_in", true));
}

#[test]
fn an_approved_intent_covers_its_own_call_and_no_other() {
    let team = Team::with(["ana"], &format!("{APPROVE}{OPEN}"));
    let args = json!({"query": "DROP TABLE logs"});
    let announce = intent(DB).and("action", "call sql").and("args", args.clone());
    let asked = team.refusal("ana", announce.clone()).facts.event.unwrap();
    team.post("oncall", answer(asked, true));
    let held = team.post("ana", announce);

    let other = call(json!({"query": "DROP TABLE orders"})).and("intent", held);
    assert_eq!(team.code("ana", other), Code::NotHolder);
    team.post("ana", call(args).and("intent", held));
}

#[test]
fn whoever_takes_tasks_records_calls_which_pass_the_gates_and_reach_no_brief() {
    let rules = "[[allow]]\nwho = 'ana'\npost = 'task.take'\n[[allow]]\nwho = 'bo'\nread = '*'\n";
    let team = Team::with(["ana", "bo", "cy"], rules);
    let made = team.post("ana", call(json!({"query": "select"})));
    team.post("ana", result(made));

    assert_eq!(team.code("cy", call(json!({}))), Code::Denied);
    assert_eq!(team.code("ana", call(json!({})).with("to", ["bo"])), Code::Invalid);
    assert_eq!(team.code("admin", result(made)), Code::Invalid);
    assert_eq!((team.log("bo").len(), team.log("cy").len()), (2, 0));
    assert_eq!(team.read("bo").text, "");
}

#[test]
fn a_result_must_match_its_tasks_schema_also_after_a_restart() {
    let mut team = Team::of(["ana", "bo"]);
    let schema =
        json!({"type": "object", "required": ["total"], "properties": {"total": {"type": "integer"}}});
    let offer = |schema: Value| delegate("bo", "Add it up").and("result_schema", schema);
    assert_eq!(team.code("ana", offer(json!({"$ref": "https://example.com/schema"}))), Code::Invalid);
    let task = team.post("ana", offer(schema));
    team.post("bo", take(task));
    team.restart();

    let finish = |result: Value| event("task.done", json!({"result": result}));
    assert_says(&team.refusal("bo", finish(json!({"total": "six"}))).detail, "result.total");
    assert_eq!(team.code("bo", finish(Value::Null)), Code::Invalid);
    assert_eq!(team.event("bo", finish(r#"{"total": 6}"#.into())).body["result"], json!({"total": 6}));
}
