//! `osmos cost`, `osmos analyze` and `osmos protocol`.

use serde_json::{Value, json};

use crate::{scratch::*, server::Server};

/// A triangle and a tail, which has a degree of 2 and a clustering of 3/5, and two messages that make no link.
fn traffic() -> String {
    let links = [(1, 2), (2, 3), (3, 1), (3, 4)]
        .repeat(2)
        .into_iter()
        .map(|(from, to)| format!("r1,4,message,agent-{from},agent-{to},1200\n"));
    let more = "r1,4,message,agent-4,agent1,9\nr1,4,message,agent-4,*,9\nr1,4,read,plan.md,agent-1,1200\nr1,4,read,plan.md,agent-1,1200\n";
    format!("run,agents,kind,from,to,bytes\n{}{more}", String::from_iter(links))
}

fn figures(analysis: &Value) -> Value {
    ["sustained_degree", "clustering", "broadcasts", "misaddressed", "reread_tokens", "advice"]
        .map(|name| analysis[name].clone())
        .into()
}

#[test]
fn the_formulas_give_the_known_figures_and_the_kernel_lands_within_a_tenth_of_them() {
    let costs = Scratch::new()
        .run(&[
            "cost",
            "--measure",
            "--input-price",
            "2",
            "--output-price",
            "10",
            "--context",
            "4096",
            "--json",
        ])
        .exits(0)
        .json();
    assert_eq!(
        [&costs["mesh"]["read"], &costs["mesh"]["generated"], &costs["star"]["read"]],
        [112_500, 9_000, 19_500]
    );
    assert_eq!(
        json!([costs["mesh"]["overflows_at"], costs["star"]["overflows_at"], costs["mesh"]["cost"]]),
        json!([4, null, 0.315])
    );
    for (shape, cost) in costs.as_object().unwrap() {
        let ratio = cost["measured"].as_f64().unwrap() / cost["read"].as_f64().unwrap();
        assert!((0.9..1.1).contains(&ratio), "{shape}: {cost}");
    }
}

#[test]
fn traffic_reads_alike_however_a_spreadsheet_saves_it_and_a_bad_row_is_named() {
    let (scratch, clean) = (Scratch::new(), traffic());
    let european = format!(
        "\u{feff}Traffic;;\n\n{}",
        clean.replace(',', ";").replace("1200", "\"1.200,00\"").replace("from", "From ")
    );
    for text in [clean.clone(), european.replace('\n', "\r\n"), clean.replace(',', "\t") + "\t\t\t\t\t\n"] {
        scratch.write("t.csv", &text);
        assert_eq!(
            figures(&scratch.run(&["analyze", "t.csv", "--json"]).exits(0).json()),
            json!([2.0, 0.6, 1, 1, 300, "messages"])
        );
    }
    assert_eq!(
        scratch.run(&["analyze", "t.csv", "--correctness-first", "--json"]).json()["advice"],
        "document"
    );
    scratch.write("t.csv", "agents,from,to\n2,ana,bo\n2,ana,bo\n");
    assert_eq!(scratch.run(&["analyze", "t.csv", "--json"]).json()["sustained_degree"], 1.0);
    scratch.write("t.csv", &clean.replace("read", "raed"));
    scratch.run(&["analyze", "t.csv"]).exits(1).says("line 12");
}

#[test]
fn a_name_stays_text_in_the_picture() {
    let chat = json!([{"name": "<script> (-> bo)", "content": "hi"}, {"name": "bo", "content": "hello"}]);
    let scratch = Scratch::with(&[("chat.json", &chat.to_string())]);
    scratch.run(&["analyze", "chat.json", "--svg", "graph.svg"]).ok();
    assert!(scratch.read("graph.svg").contains(">&lt;script&gt;<"));
}

#[test]
fn a_space_gets_advice_for_each_room() {
    let server = Server::of(&["a", "b", "c", "d", "e"]);
    server.scratch.write(
        "team.toml",
        &format!("{}\n[rooms.line]\nmembers = ['a', 'e']", server.scratch.read("team.toml")),
    );
    server.run("admin", &["apply"]).ok();
    for peer in ["b", "c", "d"] {
        server
            .run("a", &["post", "message", "Prices are in cents, and are never negative", "--to", peer])
            .ok();
    }
    server.run("a", &["post", "message", "Your input is ready", "--to", "e"]).ok();
    let analysis = server.run("admin", &["analyze", "--json"]).exits(0).json();
    let rooms = analysis["rooms"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["room"], it["readers_per_fact"], it["advice"]]));
    assert_eq!(Value::from_iter(rooms), json!([["line", 1.0, "messages"], ["main", 3.0, "document"]]));
    assert_eq!(analysis["lead"], json!({"agent": "a", "share": 1.0, "is_hub": true}));
}

#[test]
fn versions_of_a_protocol_are_listed_compared_and_restored() {
    let server = Server::of(&["ana"]);
    let patch = server
        .run("ana", &["post", "protocol.propose", r#"patch:={"rooms": {"east": {"members": "ana"}}}"#])
        .ok();
    server.run("oncall", &["answer", &patch, "--yes"]).ok();
    server.run("admin", &["protocol", "--restore", "0"]).ok();
    let versions = server.run("admin", &["protocol", "--json"]).json()["versions"].take();
    let [first, second] = [0, 1].map(|index| versions[index]["version"].to_string());
    assert!(server.run("admin", &["protocol", &first]).ok().starts_with("+ rooms.east"));
    assert!(server.run("admin", &["protocol", &first, &second]).ok().starts_with("- rooms.east"));
}
