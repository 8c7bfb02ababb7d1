//! The console's sessions that have signed out. The file has a line for each: its id, and when it would have lapsed.

use std::{
    collections::HashMap,
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use osmos_model::{Digest, Timestamp};
use parking_lot::Mutex;

use super::{
    failed,
    folder::{absent_is_fine, create_private},
};
use crate::Result;

const FILE: &str = "signed-out";

pub(super) struct SignedOut {
    path: PathBuf,
    sessions: Mutex<HashMap<Digest, Timestamp>>,
}

impl SignedOut {
    pub(super) fn open(folder: &Path) -> Self {
        let path = folder.join(FILE);
        let parse = |line: &str| {
            let (id, until) = line.split_once(' ')?;
            Some((id.parse().ok()?, until.parse().ok()?))
        };
        let sessions = fs::read_to_string(&path).unwrap_or_default().lines().filter_map(parse).collect();
        Self { path, sessions: Mutex::new(sessions) }
    }

    pub(super) fn has(&self, session: Digest) -> bool {
        self.sessions.lock().contains_key(&session)
    }

    pub(super) fn add(&self, session: Digest, until: Timestamp, now: Timestamp) -> Result<()> {
        let mut sessions = self.sessions.lock();
        sessions.retain(|_, until| *until > now);
        if sessions.is_empty() {
            absent_is_fine(fs::remove_file(&self.path)).map_err(failed)?;
        }
        sessions.insert(session, until);
        let mut file = create_private(&self.path).map_err(failed)?;
        writeln!(file, "{session} {until}").and_then(|()| file.sync_all()).map_err(failed)
    }
}
