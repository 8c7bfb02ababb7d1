//! A run at a real terminal, where the user is the human.

use std::{
    fs::File,
    io::{Read, Write},
};

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use crate::scratch::Scratch;

#[test]
fn at_a_terminal_the_user_is_the_on_call_human() {
    for (typed, code, ending) in [("y go ahead\n", 0, "The data is safe"), ("n\n", 5, "The data is gone")] {
        let scratch = Scratch::new();
        scratch.run(&["init", "--example", "incident"]).ok();
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let name = ptsname(&master, Vec::new()).unwrap().into_string().unwrap();
        let terminal = || File::options().read(true).write(true).open(&name).unwrap();
        let mut child = scratch
            .osmos(&["run", "incident", "--max-s", "200"])
            .stdin(terminal())
            .stdout(terminal())
            .stderr(terminal())
            .spawn()
            .unwrap();

        let (mut master, mut screen, mut chunk) = (File::from(master), Vec::new(), [0; 4096]);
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
