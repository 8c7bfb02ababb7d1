//! A warning for each token that is refused. It names the token by its hash, as the list of tokens does.

use std::{
    collections::HashSet,
    net::SocketAddr,
    time::{Duration, Instant},
};

use osmos_model::Digest;
use osmos_node::space_named_by;
use parking_lot::Mutex;

/// In each such time, one token gets one warning, and only so many tokens do. A stranger must not fill the disk.
const WINDOW: Duration = Duration::from_secs(60);
const WARNINGS: usize = 60;

#[derive(Default)]
pub(super) struct RefusedTokens(Mutex<Window>);

#[derive(Default)]
struct Window {
    began: Option<Instant>,
    warned_of: HashSet<Digest>,
    /// The refusals since the last warning.
    unreported: u64,
}

impl RefusedTokens {
    pub(super) fn note(&self, token: &str, route: &str, sender: Option<SocketAddr>) {
        let hash = Digest::of(token.as_bytes());
        let mut window = self.0.lock();
        if window.began.is_none_or(|began| began.elapsed() >= WINDOW) {
            window.began = Some(Instant::now());
            window.warned_of.clear();
        }
        if window.warned_of.len() >= WARNINGS || !window.warned_of.insert(hash) {
            window.unreported += 1;
            return;
        }
        // Anything else may be a mistyped password, or the admin's token with a slip, and a hash of that could be guessed.
        let is_ours = token.starts_with("osm_");
        tracing::warn!(
            id = is_ours.then(|| hash.short()),
            space = space_named_by(token).filter(|_| is_ours).as_deref(),
            from = sender.map(|sender| sender.ip().to_string()),
            route,
            others = Some(std::mem::take(&mut window.unreported)).filter(|others| *others > 0),
            "refused a token"
        );
    }
}
