//! A run at a real terminal, where the user is the human.

use std::{
    fs::File,
    io::{Read, Write},
    process::{Child, Command},
    time::Duration,
};

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use serde_json::json;

use crate::{scratch::Scratch, scripted::*, server::Server};

/// Starts the command on a new terminal, and returns that terminal's other end.
fn at_a_terminal(command: &mut Command) -> (File, Child) {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY;
    #[cfg(target_os = "linux")]
    let flags = flags | OpenptFlags::CLOEXEC;
    let master = openpt(flags).unwrap();
    grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
    let name = ptsname(&master, Vec::new()).unwrap().into_string().unwrap();
    let terminal = || File::options().read(true).write(true).open(&name).unwrap();
    (File::from(master), command.stdin(terminal()).stdout(terminal()).stderr(terminal()).spawn().unwrap())
}

/// All that the terminal has shown, once that has `part` in it.
fn read_until(terminal: &mut File, part: &str) -> String {
    let mut screen = String::new();
    let mut chunk = [0; 4096];
    while !screen.contains(part) {
        let count = terminal.read(&mut chunk).expect(&screen);
        screen += &String::from_utf8_lossy(&chunk[..count]);
    }
    screen
}

#[test]
fn at_a_terminal_the_user_is_the_on_call_human() {
    for (typed, code, ending) in [("y go ahead\n", 0, "The data is safe"), ("n\n", 5, "The data is gone")] {
        let scratch = Scratch::new();
        scratch.run(&["init", "--example", "incident"]).ok();
        let (mut master, mut child) =
            at_a_terminal(&mut scratch.osmos(&["run", "incident", "--max-s", "200"]));
        let (mut screen, mut chunk) = (Vec::new(), [0; 4096]);
        master.write_all(b"y\n").unwrap();
        let mut answer = Some(typed);
        while let Ok(count @ 1..) = master.read(&mut chunk) {
            screen.extend(&chunk[..count]);
            if let Some(typed) = answer.take_if(|_| String::from_utf8_lossy(&screen).contains("Approve it?"))
            {
                master.write_all(typed.as_bytes()).unwrap();
            }
        }
        let screen = String::from_utf8_lossy(&screen);
        assert_eq!(
            child.wait().unwrap().code(),
            Some(code),
            "what is typed ahead approves nothing:\n{screen}"
        );
        assert!(
            screen.contains("answer from oncall") && screen.contains(ending) && !screen.contains("stand-in"),
            "{screen}"
        );
    }
}

#[test]
fn a_models_words_reach_the_screen_before_its_reply_ends() {
    let chunk = |text: &str| json!({"choices": [{"delta": {"content": text}}]});
    // The reply has no end while the test runs.
    let events =
        [chunk("It is \u{1b}[2J"), chunk("forty")].into_iter().chain(std::iter::repeat_n(chunk(""), 9_000));
    let server = Scripted::new("", [Reply::Events(events.collect(), Duration::from_millis(50))]);
    let mut command = server.command(&[("OPENAI_API_KEY", KEY), ("NO_COLOR", "1")], &["run", ".", GOAL]);
    let (mut master, mut child) = at_a_terminal(&mut command);
    drop(command);

    let screen = read_until(&mut master, r"ana │ It is \u001b[2Jforty");
    assert!(!screen.contains("task.done"));
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn a_report_is_plain_text_at_a_terminal_and_markdown_in_a_pipe() {
    let server = Server::of(&["ana"]);
    server.run("admin", &["post", "task", "Mend user_id \u{1b}[2J"]).ok();
    assert!(server.run("admin", &["report"]).ok().contains(r"Mend user\_id"));

    let (mut master, mut child) = at_a_terminal(server.osmos("admin", &["report"]).env("NO_COLOR", "1"));
    let screen = read_until(&mut master, "No usage is recorded");
    child.wait().unwrap();
    assert!(screen.contains(r"Mend user_id \u001b[2J") && !screen.contains("**"), "{screen}");
}
