//! The hooks, run by a scripted stand-in for each client. `tests/interop` runs real ones.

use osmos_model::limits;
use serde_json::{Value, json};

use crate::{host::Host, repo::*, scratch::*};

#[test]
fn each_client_gets_its_brief_its_news_a_refusal_and_a_reason_to_go_on_in_its_own_terms() {
    let repo = Repo::set_up();
    repo.post(&["summary", "we are porting the parser"]);
    repo.post(&["intent", "rewrite", "--about", "file/src", "ttl_s=3600"]);
    let (context, mut alive) = ("/hookSpecificOutput/additionalContext", Vec::new());
    let denial = ("/hookSpecificOutput/permissionDecision", "/hookSpecificOutput/permissionDecisionReason");
    for (client, context, (verdict, reason), going_on) in [
        ("claude", context, denial, "/reason"),
        ("codex", context, denial, "/reason"),
        ("gemini", context, ("/decision", "/reason"), "/reason"),
        ("cursor", "/additional_context", ("/permission", "/agent_message"), "/followup_message"),
    ] {
        let (mut host, name) = (Host::new(&repo, MAIN, client, client), format!("{client}-1"));
        assert_has(host.hook("start", json!({})).pointer(context).unwrap(), "porting the parser");
        repo.post(&["message", "between tools", "--to", &name]);
        assert_has(host.after_tool().pointer(context).unwrap(), "between tools");

        let refused = host.edit("src/new.rs");
        assert_eq!(refused.pointer(verdict).unwrap(), "deny");
        assert_has(refused.pointer(reason).unwrap(), "admin holds file/src/new.rs");
        let silence = if client == "cursor" { json!({"permission": "allow"}) } else { Value::Null };
        assert_eq!((host.edit(client), host.edit("../outside")), (silence.clone(), silence));

        repo.post(&["message", "before you stop", "--to", &name]);
        assert_has(host.hook("stop", json!({})).pointer(going_on).unwrap(), "before you stop");
        alive.push(host);
    }
    assert_eq!(repo.holds(), ["file/src", "file/claude", "file/codex", "file/gemini", "file/cursor"]);
}

#[test]
fn a_hook_with_nothing_to_say_prints_nothing_and_writes_nothing() {
    let repo = Repo::set_up();
    let (mut ana, mut bo) =
        (Host::at_work(&repo, MAIN, "claude", "a"), Host::at_work(&repo, MAIN, "claude", "b"));
    ana.edit("README");
    bo.edit("other");
    let head = repo.admin(&["status"])["head"].take();
    let edit = json!({"tool_name": "Edit", "tool_input": {"file_path": "README"}});
    for (moment, input) in
        [("after-tool", json!({})), ("before-tool", edit), ("before-tool", json!({"tool_name": "Read"}))]
    {
        assert_eq!(ana.start_hook(moment, input).wait().ok(), "");
    }
    assert_eq!(repo.admin(&["status"])["head"], head);

    let elsewhere = Repo::new(&[]);
    let mut host = Host::new(&elsewhere, MAIN, "claude", "c");
    assert_eq!((host.hook("start", json!({})), host.edit("README")), (Value::Null, Value::Null));
    assert_eq!(host.mcp().request("tools/list", &json!({}))["tools"], json!([]));
    assert!(!elsewhere.path(MAIN, ".git/osmos").exists());
}

#[test]
fn a_compaction_brings_a_fresh_brief_and_a_subagent_never_gets_its_parents_mail() {
    let repo = Repo::set_up();
    let (mut claude, mut cursor) =
        (Host::at_work(&repo, MAIN, "claude", "a"), Host::at_work(&repo, MAIN, "cursor", "b"));
    repo.post(&["task", "port the lexer"]);
    claude.mcp().call("take_task", json!({}));
    assert_has(&claude.hook("start", json!({"source": "compact"})), r"You hold:\n#");
    cursor.hook("compact", json!({}));
    assert_has(&cursor.after_tool(), "You are cursor-1");

    repo.post(&["message", "for the parent", "--to", "claude-1"]);
    assert_eq!(claude.hook("after-tool", json!({"agent_id": "sub"})), Value::Null);
    assert_eq!(
        claude.hook("after-tool", json!({"cursor_version": "3"})),
        Value::Null,
        "Cursor has hooks of its own"
    );
    assert_has(&claude.after_tool(), "for the parent");
}

#[test]
fn a_hold_ends_with_the_task_or_with_the_turn_where_there_is_none() {
    let repo = Repo::set_up();
    let mut host = Host::at_work(&repo, MAIN, "claude", "a");
    host.edit("a");
    host.hook("stop", json!({}));
    host.edit("interrupted");
    host.hook("prompt", json!({}));
    assert_eq!(repo.holds(), [""; 0]);

    repo.post(&["task", "work"]);
    let mut tools = host.mcp();
    host.edit("b");
    tools.call("take_task", json!({}));
    host.edit("b");
    host.hook("stop", json!({}));
    assert_eq!((repo.holds(), repo.presence("claude-1")), (vec!["file/b".into()], "idle".into()));
    tools.call("finish_task", json!({}));
    assert_eq!(repo.holds(), [""; 0]);
}

#[test]
fn a_refused_agent_is_woken_when_the_file_is_free() {
    let repo = Repo::set_up();
    let [mut holder, mut claude] = ["a", "b"].map(|session| Host::at_work(&repo, MAIN, "claude", session));
    let mut codex = Host::at_work(&repo, MAIN, "codex", "c");
    holder.edit("README");
    for host in [&mut claude, &mut codex] {
        assert_has(&host.edit("README"), "claude-1 holds");
    }
    assert_has(&holder.after_tool(), "claude-2 is waiting");

    let (waking, stopping) = (claude.start_hook("wake", json!({})), codex.start_hook("stop", json!({})));
    assert_eq!(claude.hook("stop", json!({})), Value::Null);
    until("both wait", || repo.presence("codex-1") == "waiting" && repo.presence("claude-2") == "idle");
    holder.hook("stop", json!({}));
    assert_has(&waking.wait().exits(2).stderr, r#"You may now edit "README""#);
    assert_has(&stopping.wait().json()["reason"].as_str().unwrap(), r#"You may now edit "README""#);
}

#[test]
fn a_finding_stops_an_edit_once_and_only_the_next_attempt_acknowledges_it() {
    let repo = Repo::set_up();
    let mut host = Host::at_work(&repo, MAIN, "codex", "a");
    repo.post(&["claim", "this is generated", "--about", "file/gen"]);
    assert_has(&host.edit("gen/a"), "this is generated");
    assert_eq!(repo.holds(), [""; 0], "no hook retries by itself");
    let patch = "cd gen && apply_patch <<EOF\n*** Begin Patch\n*** Update File: b\n*** Move to: c\n*** End Patch\nEOF";
    let in_shell = json!({"tool_name": "Bash", "tool_input": {"command": patch}});
    assert_has(&host.hook("before-tool", in_shell.clone()), "this is generated");
    assert_eq!(host.hook("before-tool", in_shell), Value::Null);
    assert_eq!(repo.events("intent")[0]["about"], json!(["file/gen/b", "file/gen/c"]));
}

#[test]
fn an_agent_is_kept_from_stopping_only_so_often_and_status_shows_what_it_left_unread() {
    let repo = Repo::set_up();
    let mut host = Host::at_work(&repo, MAIN, "gemini", "a");
    repo.post(&["request", "which port?", "--to", "gemini-1"]);
    assert_has(&host.hook("stop", json!({})), "which port?");
    assert_has(&host.hook("stop", json!({})), "you owe a reply");
    let mut peer = repo.mcp(MAIN, &[]);
    let goes_on = |number: &u32| {
        // Gemini CLI runs its prompt hook for our reason too.
        host.hook("prompt", json!({}));
        peer.call("send", json!({"text": format!("more {number}"), "to": "gemini-1"}));
        host.hook("stop", json!({})) != Value::Null
    };
    assert_eq!((2..20).take_while(goes_on).last(), Some(limits::CONTINUATIONS - 1));
    assert_has(&repo.run(&["status", "--admin"]).ok(), "idle, with 1 unread");
    repo.post(&["message", "from the user", "--to", "gemini-1"]);
    let told = host.hook("stop", json!({}));
    assert_has(&told, "more 8");
    assert_has(&told, "A message from admin is your user's own");
}

#[test]
fn where_the_daemon_is_down_a_hook_says_so_and_lets_the_work_go_on() {
    let repo = Repo::set_up();
    let mut host = Host::at_work(&repo, MAIN, "claude", "a");
    repo.kill_daemon();
    assert_eq!(host.edit("a"), Value::Null, "it starts another");

    repo.kill_daemon();
    repo.write(MAIN, ".git/osmos/log.db", "this is no longer a database");
    for said in [host.edit("b"), host.hook("stop", json!({})), host.hook("start", json!({}))] {
        assert_eq!(said.as_object().unwrap().keys().collect::<Vec<_>>(), ["systemMessage"]);
        assert_has(&said, "the daemon is down");
    }
    assert_has(&repo.run(&["doctor"]).exits(1).stdout, "is not an Osmos log");
    assert_has(&host.start("osmos hook claude stop", "not JSON").wait().ok(), "systemMessage");
    host.start("osmos hook claude later", "").wait().exits(1);
}

#[test]
fn the_git_guard_stops_a_commit_of_a_file_that_another_agent_holds() {
    let repo = Repo::set_up();
    repo.run(&["setup", "claude", "--git-guard"]).ok();
    let (mut holder, mut other) = (
        Host::at_work(&repo, MAIN, "claude", "a"),
        Host::at_work(&repo, repo.worktree("other"), "claude", "b"),
    );
    holder.edit("README");
    [MAIN, "other"].iter().for_each(|tree| repo.write(tree, "README", tree));
    other.start("git commit --all --message sed", "").wait().exits(1).says(r#"claude-1 holds "README""#);
    repo.try_git(MAIN, &["commit", "--all", "--message", "by the user"]).exits(1).says("--no-verify");
    holder.start("git commit --all --message mine", "").wait().ok();

    // Where both hold the file, each in its own worktree, neither waits for the other.
    repo.git("other", &["checkout", "README"]);
    for (host, tree) in [(&mut holder, MAIN), (&mut other, "other")] {
        host.edit("new");
        repo.write(tree, "new", "");
    }
    for (host, tree) in [(&mut holder, MAIN), (&mut other, "other")] {
        repo.write(tree, "new", tree);
        host.start("git add new && git commit --message new", "").wait().ok();
    }

    let mut unknown = Host::new(&repo, MAIN, "unknown", "c");
    let mut tools = unknown.mcp();
    tools.call("hold", json!({"files": "notes"}));
    tools.call("hold", json!({"files": "finds", "as": "scout"}));
    repo.write(MAIN, "notes", "mine\n");
    repo.write(MAIN, "finds", "my scout's\n");
    repo.git(MAIN, &["add", "notes", "finds"]);
    repo.try_git(MAIN, &["commit", "--message", "by the user"]).exits(1).says(r#"agent-1 holds "notes""#);
    unknown.start("git commit --message mine", "").wait().ok();
}

#[test]
fn an_agent_is_still_guarded_when_its_shell_has_left_the_repository() {
    let repo = Repo::set_up();
    repo.git(MAIN, &["init", "--quiet", "vendor"]);
    let [mut holder, mut other] = ["a", "b"].map(|session| Host::at_work(&repo, MAIN, "claude", session));
    holder.edit("README");
    for (folder, file) in [("repo/vendor", "../README"), ("", "repo/README")] {
        other.folder = repo.scratch.path(folder);
        assert_has(&other.edit(file), "claude-1");
    }
    assert!(Host::at_work(&repo, "repo/vendor", "claude", "c").edit("file").is_null());
}

#[test]
fn a_halt_stops_an_edit_even_of_a_file_that_the_agent_holds() {
    let repo = Repo::set_up();
    let mut ana = Host::at_work(&repo, MAIN, "claude", "a");
    assert_eq!(ana.edit("README"), Value::Null);
    repo.admin(&["halt"]);
    assert_eq!(ana.edit("README")["hookSpecificOutput"]["permissionDecision"], "deny");
    repo.admin(&["resume"]);
    assert_eq!(ana.edit("README"), Value::Null);
}

#[test]
fn where_the_daemon_is_down_an_edit_beside_another_agent_is_stopped() {
    let repo = Repo::set_up();
    let mut host = Host::at_work(&repo, MAIN, "claude", "a");
    let _other = Host::at_work(&repo, MAIN, "claude", "b");
    repo.kill_daemon();
    repo.write(MAIN, ".git/osmos/log.db", "this is no longer a database");
    let said = host.edit("a");
    assert_eq!(said["hookSpecificOutput"]["permissionDecision"], "deny");
    assert_has(&said, "whether another agent holds this file");
}
