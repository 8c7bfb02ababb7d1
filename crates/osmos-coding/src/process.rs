//! Which processes are alive, and which started this one.

use std::{fs, process::Command};

use serde::{Deserialize, Serialize};

/// Its start tells it from a later process with the same id.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub id: u32,
    start: String,
}

struct Facts {
    process: Process,
    parent: u32,
    /// Its program and first argument.
    words: Vec<String>,
}

impl Process {
    pub(crate) fn own() -> Self {
        Self::with_id(std::process::id()).unwrap_or_default()
    }

    pub fn with_id(id: u32) -> Option<Self> {
        facts(id).map(|facts| facts.process)
    }

    /// The program that started this one, past any shell that it used to do so.
    pub(crate) fn host() -> Self {
        let is_wrapper = |facts: &Facts| match &facts.words[..] {
            [program, flag] => {
                program.ends_with("sh")
                    && flag.starts_with('-')
                    && !flag.starts_with("--")
                    && flag.ends_with('c')
            }
            _ => false,
        };
        lineage().find(|facts| !is_wrapper(facts)).map(|facts| facts.process).unwrap_or_default()
    }

    /// The nearest first.
    pub(crate) fn ancestors() -> impl Iterator<Item = Self> {
        lineage().map(|facts| facts.process)
    }

    pub fn is_alive(&self) -> bool {
        facts(self.id).is_some_and(|facts| facts.process == *self)
    }
}

fn lineage() -> impl Iterator<Item = Facts> {
    std::iter::successors(facts(std::os::unix::process::parent_id()), |child| facts(child.parent)).take(64)
}

/// `None` for a process that has ended, even if nobody has reaped it.
fn facts(id: u32) -> Option<Facts> {
    if cfg!(target_os = "linux") { from_proc(id) } else { from_ps(id) }
}

fn from_proc(id: u32) -> Option<Facts> {
    let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    // The name before these may hold anything, brackets included.
    let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    let line = fs::read(format!("/proc/{id}/cmdline")).unwrap_or_default();
    let words = line.split(|byte| *byte == 0).take(2).map(|word| String::from_utf8_lossy(word).into_owned());
    let process = Process { id, start: (*fields.get(19)?).to_owned() };
    (!matches!(fields[0], "Z" | "X")).then_some(Facts {
        process,
        parent: fields[1].parse().ok()?,
        words: words.collect(),
    })
}

fn from_ps(id: u32) -> Option<Facts> {
    let mut ps = Command::new("ps");
    ps.args(["-o", "state=,ppid=,lstart=,args=", "-p", &id.to_string()])
        .envs([("LC_ALL", "C"), ("TZ", "UTC")]);
    let line = String::from_utf8_lossy(&ps.output().ok()?.stdout).into_owned();
    let fields: Vec<_> = line.split_whitespace().map(str::to_owned).collect();
    let process = Process { id, start: fields.get(2..7)?.join(" ") };
    let words = fields.iter().skip(7).take(2).cloned().collect();
    (!fields[0].starts_with('Z')).then_some(Facts { process, parent: fields[1].parse().ok()?, words })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_sources_know_a_child_until_it_ends() {
        let mut child = Command::new("sleep").arg("60").spawn().unwrap();
        for source in [facts, from_ps] {
            let found = source(child.id()).unwrap();
            assert_eq!(found.parent, std::process::id());
            assert_eq!(source(child.id()).unwrap().process, found.process);
        }
        let process = facts(child.id()).unwrap().process;
        assert!(process.is_alive() && !Process { start: "earlier".into(), ..process.clone() }.is_alive());
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(!process.is_alive() && from_ps(process.id).is_none());
    }
}
