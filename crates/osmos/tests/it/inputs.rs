//! The files of `--in`, as a scripted model meets them.

use serde_json::json;

use crate::{repo::assert_has, scripted::*};

fn ask(server: &Scripted, goal: &str) {
    server.start(&[goal, "--in", "files", "--context-tokens", "8000"]).wait().exits(0);
}

fn with_files(
    settings: &str,
    replies: impl IntoIterator<Item = Reply>,
    files: &[(String, String)],
) -> Scripted {
    let server = Scripted::new(settings, replies);
    std::fs::create_dir(server.scratch.path("files")).unwrap();
    files.iter().for_each(|(name, text)| server.scratch.write(&format!("files/{name}"), text));
    server
}

fn orders() -> Vec<(String, String)> {
    let order =
        |n: u32| (format!("order ({n}).txt"), format!("Order {n} was placed by customer C-{}.\n", n * 7));
    let rows = (1_000..3_000).map(|n| format!("C-{},Town{n}\n", n * 7));
    let customers = ("customers.csv".into(), format!("id,city\n{}", String::from_iter(rows)));
    (1_000..3_000).map(order).chain([customers]).collect()
}

#[test]
fn files_that_fit_are_shown_whole_however_they_were_saved() {
    let server = with_files(
        "",
        [answers("42")],
        &[("a.txt".into(), "\u{feff}Six\0\r\ntimes\r\n".into()), (".env".into(), "hidden".into())],
    );
    let utf16 = [0xfeff].into_iter().chain("séven".encode_utf16()).flat_map(u16::to_le_bytes);
    std::fs::write(server.scratch.path("files/b.txt"), Vec::from_iter(utf16)).unwrap();
    std::fs::write(server.scratch.path("files/c.bin"), [0, 1, 2]).unwrap();
    server.run(&["--in", "files"]).exits(0).says("Only commands can read these");
    let shown = server.told(0);
    ["files/a.txt:\nSix\ntimes\n", "séven", "c.bin can't be read"]
        .into_iter()
        .for_each(|part| assert_has(&shown, part));
    assert!(!shown.contains("hidden") && !offered(&server.request(0)).contains(&"grep"));
}

#[test]
fn among_thousands_of_files_the_opening_has_the_best_passage_and_what_it_leads_to() {
    let server = with_files("", [answers("Town2041")], &orders());
    ask(&server, "In which city does the customer of order 2041 live?");
    ["2,001 files", "Order 2041 was placed", "id,city\n", "C-14287,Town2041"]
        .into_iter()
        .for_each(|part| assert_has(&server.told(0), part));
}

#[test]
fn a_model_searches_greps_and_pages_through_the_files() {
    let script = [
        calls("search", json!({"query": "东京的办公室"})),
        calls("grep", json!({"pattern": r"ORDER 10\d\d "})),
        calls("read_file", json!({"path": "ORDER (1234).txt"})),
        calls("read_file", json!({"path": "../../../admin.token"})),
        calls("read_file", json!({"path": "customers.csv"})),
        calls("read_more", json!({"call": 5, "offset": 32_000})),
        answers("42"),
    ];
    let mut files = orders();
    files.push(("offices.txt".into(), "我们在东京的新办公室有四十二名员工。".into()));
    let server = with_files("", script, &files);
    server.run(&["--in", "files"]).exits(0);
    let results = [
        "四十二名员工",
        "Matches: 100 lines in 100 files.",
        "customer C-8638",
        "no file is called",
        "Call read_more with call=5 and offset=",
        "C-20993,Town2999",
    ];
    results.iter().enumerate().for_each(|(index, result)| assert_has(&server.told(index + 1), result));
}

#[test]
fn a_small_model_answers_first_and_searches_only_for_what_it_says_is_missing() {
    let script = [
        answers("It doesn't say."),
        answers(r#"{"found": false}"#),
        answers(r#"{"query": "C-7007"}"#),
        answers("Town1001"),
        answers(r#"{"found": true}"#),
    ];
    let server = with_files("model = 'openai/tiny-2b'\nnative_tools = false", script, &orders());
    ask(&server, "Where does our first customer live?");
    assert_has(&server.told(3), "C-7007,Town1001");
    assert_eq!(server.scratch.events("task.done")[0]["body"]["result"], "Town1001");
}

#[test]
fn an_agent_that_may_not_read_messages_gets_no_input() {
    let team = "agents.ana.prompt = 'Work.'\nallow = [{ who = 'ana', post = 'task*', read = 'task*' }]";
    let server = Scripted::answering(team, |request| match said(request).len() {
        2 => calls("search", json!({"query": "plum"})),
        _ => answers("42"),
    });
    server.scratch.write("a.txt", "The plum is ripe.");
    server.run(&["--in", "a.txt"]).exits(0);
    assert!(!server.request(1).to_string().contains("is ripe"));
}

#[test]
fn a_file_that_is_not_utf_8_is_named() {
    let server = Scripted::new("", [answers("42")]);
    std::fs::write(server.scratch.path("prices.csv"), b"name,price,remark\nM\xfcller,120,paid in full\n")
        .unwrap();
    server.run(&["--in", "prices.csv"]).exits(0).says("not UTF-8 (save them as that): \"prices.csv\"");
}
