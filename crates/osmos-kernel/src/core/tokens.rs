//! The hashes of a space's tokens. Expiry follows the times in the log, so it needs no event of its own.

use imbl::{OrdMap, OrdSet};
use osmos_model::{
    Digest, Seq, Timestamp, limits,
    medium::{Bearer, TokenIssued},
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tokens {
    live: OrdMap<Digest, Token>,
    by_bearer: OrdMap<Bearer, OrdSet<Digest>>,
    by_expiry: OrdSet<(Timestamp, Digest)>,
    /// The newest that have ended, so that a process which still uses one can be told from a stranger.
    ended: OrdMap<Digest, Token>,
    by_end: OrdSet<(Seq, Digest)>,
}

/// Its times are wall times.
#[derive(Clone, Serialize, Deserialize)]
pub struct Token {
    pub bearer: Bearer,
    pub name: Option<String>,
    pub issued: Timestamp,
    pub expires: Option<Timestamp>,
    pub is_revoked: bool,
    /// When the log last said that it was refused.
    refused: Option<Timestamp>,
}

impl Tokens {
    /// One that had not ended at the newest event.
    pub fn get(&self, hash: &Digest) -> Option<&Token> {
        self.live.get(hash)
    }

    /// One that has expired by `now`, or has been revoked.
    pub fn ended(&self, hash: &Digest, now: Timestamp) -> Option<&Token> {
        self.ended.get(hash).or(self.get(hash).filter(|token| token.has_expired(now)))
    }

    /// All that have not been revoked.
    pub fn listed(&self) -> impl Iterator<Item = (&Digest, &Token)> {
        self.live.iter().chain(self.ended.iter().filter(|(_, token)| !token.is_revoked))
    }

    pub(crate) fn of(&self, bearer: &Bearer) -> Vec<Digest> {
        self.by_bearer.get(bearer).into_iter().flatten().copied().collect()
    }

    pub(super) fn issue(&mut self, TokenIssued { bearer, hash, name, expires }: TokenIssued, now: Timestamp) {
        self.ended.remove(&hash);
        self.by_bearer.entry(bearer.clone()).or_default().insert(hash);
        self.by_expiry.extend(expires.map(|expires| (expires, hash)));
        self.live
            .insert(hash, Token { bearer, name, issued: now, expires, is_revoked: false, refused: None });
    }

    pub(super) fn revoke(&mut self, hashes: &[Digest], at: Seq) {
        for hash in hashes {
            self.end(hash, true, at);
        }
    }

    pub(super) fn revoke_all(&mut self, at: Seq) {
        self.revoke(&Vec::from_iter(self.live.keys().copied()), at);
    }

    pub(super) fn expire(&mut self, now: Timestamp, at: Seq) {
        while let Some(&(_, hash)) = self.by_expiry.get_min().filter(|(expires, _)| *expires <= now) {
            self.end(&hash, false, at);
        }
    }

    pub(super) fn note_refusal(&mut self, hash: &Digest, now: Timestamp) {
        if let Some(token) = self.ended.get_mut(hash) {
            token.refused = Some(now);
        }
    }

    fn end(&mut self, hash: &Digest, is_revoked: bool, at: Seq) {
        let Some(token) = self.live.remove(hash) else { return };
        if let Some(others) = self.by_bearer.get_mut(&token.bearer) {
            others.remove(hash);
        }
        if let Some(expires) = token.expires {
            self.by_expiry.remove(&(expires, *hash));
        }
        self.ended.insert(*hash, Token { is_revoked, ..token });
        self.by_end.insert((at, *hash));
        if self.by_end.len() > limits::ENDED_TOKENS
            && let Some((_, oldest)) = self.by_end.remove_min()
        {
            self.ended.remove(&oldest);
        }
    }
}

impl Token {
    pub fn has_expired(&self, now: Timestamp) -> bool {
        !self.is_revoked && self.expires.is_some_and(|expires| expires <= now)
    }

    /// A process that retries for ever must not fill the log.
    pub fn is_refusal_news(&self, now: Timestamp) -> bool {
        self.refused.is_none_or(|last| last.plus_s(limits::REFUSED_TOKEN_S) <= now)
    }
}
