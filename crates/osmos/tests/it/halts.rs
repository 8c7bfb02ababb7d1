//! A halt at the doors that run things. Those of MCP and of the hooks are tested with them.

use crate::{scratch::*, server::Server};

/// An agent that adds a line to `turns`, waits for the file `go`, and then takes a task.
pub(crate) const TAKES_ON_GO: &str =
    r#"cat > brief; echo >> turns; until [ -e go ]; do sleep 0.05; done; echo '{"type": "task.take"}'"#;

#[test]
fn a_halt_survives_a_kill_and_stops_posts_and_holds_until_a_human_resumes() {
    let mut server = Server::of(&["ana"]);
    server.run("ana", &["halt"]).exits(1).says("only a human");
    let halt =
        server.run("oncall", &["halt", "checking", "--agent", "ana", "--json"]).json()["seq"].to_string();
    server.start("");
    server.run("ana", &["post", "message", "hi"]).exits(6).says("halted");
    server.run("ana", &["hold", "host/a", "--", "touch", "acted"]).exits(6);
    assert!(
        !server.scratch.path("acted").exists()
            && server.run("oncall", &["status"]).ok().contains("the agent ana")
    );
    server.run("oncall", &["resume", &halt]).ok();
    server.run("ana", &["post", "message", "hi"]).ok();
}

#[test]
fn a_run_gives_no_turn_during_a_halt_and_does_again_what_the_halt_refused() {
    let script = r#"cat > brief; echo >> turns; until [ -e go ]; do sleep 0.05; done
        echo '{"type": "task.take"}'; echo '{"type": "task.done", "body": {"result": "ok"}}'"#;
    let scratch = Scratch::with(&[
        ("team.toml", &format!("{OPEN}[agents.ana]\ncommand = ['sh', 'ana.sh']")),
        ("ana.sh", script),
    ]);
    let run = scratch.start(&mut scratch.osmos(&["run", ".", "work"]));
    until("its turn begins", || scratch.read("turns").len() == 1);
    scratch.run(&["halt", "--admin"]).ok();
    scratch.write("go", "");
    until("its turn ends", || scratch.run(&["status", "--admin"]).ok().contains("idle"));
    assert_eq!((scratch.read("turns").len(), scratch.events("task.take").len()), (1, 0));
    scratch.run(&["resume", "--admin"]).ok();
    assert_eq!((run.wait().ok(), scratch.read("turns").len()), ("ok".into(), 2));
}

#[test]
fn a_run_ends_when_its_space_is_archived() {
    let scratch = Scratch::with(&[
        ("team.toml", &format!("{OPEN}[agents.ana]\ncommand = ['sh', 'ana.sh']")),
        ("ana.sh", TAKES_ON_GO),
    ]);
    let run = scratch.start(&mut scratch.osmos(&["run", ".", "work", "--watch"]));
    until("its turn begins", || scratch.read("turns").len() == 1);
    scratch.run(&["archive", "--admin"]).ok();
    scratch.write("go", "");
    run.wait().exits(3).says("the space is archived");
    assert_eq!(scratch.read("turns").len(), 1);
}
