//! LangSmith's runs, as a list or as a tree. The runs of models and tools have the story, and the chains around them repeat it.

use std::collections::HashMap;

use osmos_model::Refusal;
use osmos_text::words;
use serde_json::Value;

use super::{
    Format, blocks,
    builder::{Builder, Speaker, UNNAMED},
    chat,
    json::{self, field, items, string},
    langchain::{self, Kind},
    responses,
};

pub(super) const FORMAT: Format =
    Format { name: "LangSmith", is_its: |run| run["run_type"].is_string(), read };

fn read(roots: &[Value], out: &mut Builder<'_>) -> Result<(), Refusal> {
    let mut runs = Vec::new();
    flatten(roots, None, &mut runs);
    let by_id: HashMap<&str, &Value> = runs.iter().map(|(run, _)| (string(&run["id"]), *run)).collect();
    let has_models = runs.iter().any(|(run, _)| run["run_type"] == "llm");
    let mut in_order = Vec::from_iter(runs.into_iter().enumerate());
    in_order.sort_by_key(|(_, (run, _))| string(field(run, &["start_time", "dotted_order"])));

    for (step, (run, parent)) in in_order {
        out.step = step;
        let parent = parent.or_else(|| by_id.get(run["parent_run_id"].as_str()?).copied());
        match string(&run["run_type"]) {
            "llm" => model_run(run, agent_of(run, parent), out)?,
            "tool" | "retriever" => tool_run(run, agent_of(run, parent), out),
            "chain" if !has_models && items(&run["child_runs"]).is_empty() => chain_run(run, out)?,
            _ => {}
        }
    }
    Ok(())
}

/// Adds each run with its parent, and then its children.
fn flatten<'a>(runs: &'a [Value], parent: Option<&'a Value>, all: &mut Vec<(&'a Value, Option<&'a Value>)>) {
    for run in runs {
        all.push((run, parent));
        flatten(items(&run["child_runs"]), Some(run), all);
    }
}

fn agent_of<'a>(run: &'a Value, parent: Option<&'a Value>) -> &'a str {
    let metadata = &run["extra"]["metadata"];
    // LangGraph writes the nodes that a run is in as `outer:id|inner:id`.
    let node =
        json::name(metadata, &["checkpoint_ns"]).and_then(|path| path.rsplit('|').next()?.split(':').next());
    let chain =
        parent.and_then(|parent| json::name(parent, &["name"])).filter(|name| !name.starts_with("Runnable"));
    json::name(metadata, &["lc_agent_name"])
        .or(node)
        .or(json::name(metadata, &["langgraph_node"]))
        .or(chain)
        .unwrap_or(UNNAMED)
}

fn model_run(run: &Value, agent: &str, out: &mut Builder<'_>) -> Result<(), Refusal> {
    // LangChain sends a batch of one history.
    let history = field(&run["inputs"], &["messages", "input"]);
    for message in items(history.get(0).filter(|first| first.is_array()).unwrap_or(history)) {
        recall(message, out);
    }
    let outputs = &run["outputs"];
    let generation = outputs.pointer("/generations/0/0").or(outputs.pointer("/generations/0"));
    if let Some((_, fields)) = generation.and_then(|it| langchain::open(&it["message"])) {
        langchain::reply(fields, agent, out);
    } else if let Some(generation) = generation {
        out.say(Speaker::Agent(agent), json::text(&generation["text"]));
    } else if let Some(message) =
        outputs.pointer("/choices/0/message").or(outputs.get("content").map(|_| outputs))
    {
        chat::reply(message, agent, out);
    } else if let Some(output) = outputs["output"].as_array() {
        let mut agent = agent.to_owned();
        output.iter().try_for_each(|item| responses::item(item, &mut agent, out))?;
    } else {
        out.say(Speaker::Agent(agent), strings_in(outputs));
    }
    out.say(Speaker::Environment, json::text(&run["error"]));
    Ok(())
}

/// Takes what is new from a message of a model's history: a prompt, or a result whose tool has no run.
fn recall(message: &Value, out: &mut Builder<'_>) {
    match (langchain::open(message), string(&message["role"])) {
        (Some((Kind::Human, fields)), _) => out.prompt_once(json::text(&fields["content"])),
        (Some((Kind::Tool, fields)), _) => langchain::result(fields, out),
        (None, "tool") => langchain::result(message, out),
        (None, "user") => {
            let words = blocks::results_and_words(&message["content"], out);
            out.prompt_once(words);
        }
        _ => {}
    }
}

fn tool_run(run: &Value, agent: &str, out: &mut Builder<'_>) {
    let output = run["outputs"].get("output").unwrap_or(&run["outputs"]);
    let message = langchain::open(output).map(|(_, fields)| fields);
    let id = string(message.map_or(&run["extra"]["tool_call_id"], |fields| &fields["tool_call_id"]));
    if !out.knows_call(id) && !out.awaits(string(&run["name"])) {
        out.call(agent, id, string(&run["name"]), &run["inputs"]);
    }
    match (run["error"].as_str(), message) {
        (Some(error), _) => out.result(id, error.to_owned(), Some(true)),
        (None, Some(fields)) => langchain::result(fields, out),
        (None, None) => out.result(id, json::text(output), Some(false)),
    }
}

/// An export of top runs alone has no run of a model. A graph's run then has all its messages.
fn chain_run(run: &Value, out: &mut Builder<'_>) -> Result<(), Refusal> {
    if let Some(messages) = run["outputs"]["messages"].as_array().filter(|_| out.is_empty()) {
        return langchain::read(messages, out);
    }
    out.prompt_once(strings_in(&run["inputs"]));
    out.say(Speaker::Agent(json::name(run, &["name"]).unwrap_or(UNNAMED)), strings_in(&run["outputs"]));
    out.say(Speaker::Environment, json::text(&run["error"]));
    Ok(())
}

fn strings_in(fields: &Value) -> String {
    fields.as_object().map_or_else(|| json::text(fields), |fields| words::strings(fields).join("\n"))
}
