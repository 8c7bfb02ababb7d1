//! Checks a token as it comes in, and remembers when each was last used.
//!
//! To log each use would make every read a write. So the times are kept in memory, and in a page of the store, which is
//! saved when a time is an hour old there, and when the space closes.

use std::{collections::HashMap, sync::Arc, time::Duration};

use osmos_kernel::{Credential, core::tokens::Token};
use osmos_model::{Code, Digest, Refusal, Timestamp};

use crate::{
    pages::{Changes, Page},
    space::Space,
};

const STALE_S: u64 = 3_600;
/// Agents often start together, and one save then serves them all.
const GATHERING: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct TokenUses {
    uses: HashMap<Digest, Use>,
    is_save_due: bool,
}

struct Use {
    last: Timestamp,
    saved: Option<Timestamp>,
}

impl Space {
    pub(crate) fn admit(self: &Arc<Self>, credential: &Credential) -> Result<(), Refusal> {
        let (Credential::Token(hash) | Credential::Subagent(hash, _)) = credential else { return Ok(()) };
        let now = self.context.clock.wall();
        let published = self.published.borrow();
        let tokens = &published.state.roster.tokens;
        if tokens.get(hash).is_some_and(|token| !token.has_expired(now)) {
            self.note_use(*hash, now);
            return Ok(());
        }
        Err(tokens
            .ended(hash, now)
            .map_or_else(Credential::unknown, |token| self.refuse_ended(*hash, token, now)))
    }

    fn refuse_ended(self: &Arc<Self>, hash: Digest, token: &Token, now: Timestamp) -> Refusal {
        if token.is_refusal_news(now)
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let space = self.clone();
            let note = move |tx: &mut osmos_kernel::Transaction<'_>| {
                tx.note_refused(hash);
                Ok(())
            };
            runtime.spawn(async move { space.write(note).await });
        }
        let Some(expired) = token.expires.filter(|_| !token.is_revoked) else { return Credential::unknown() };
        let detail = format!("this token expired at {}", expired.to_second());
        Refusal::new(Code::Unauthenticated, detail, "the admin makes a new one with `osmos token`")
    }

    fn note_use(self: &Arc<Self>, hash: Digest, now: Timestamp) {
        let mut all = self.token_uses.lock();
        let used = all.uses.entry(hash).or_insert(Use { last: now, saved: None });
        used.last = now;
        let is_stale = used.saved.is_none_or(|saved| saved.plus_s(STALE_S) <= now);
        if is_stale
            && !all.is_save_due
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            all.is_save_due = true;
            let space = Arc::downgrade(self);
            runtime.spawn(async move {
                tokio::time::sleep(GATHERING).await;
                if let Some(space) = space.upgrade().filter(|space| !space.closing.is_cancelled()) {
                    space.save_token_uses().await;
                }
            });
        }
    }

    pub(crate) async fn last_uses(&self) -> HashMap<Digest, Timestamp> {
        let page = self.log.page(Page::TokenUses).await.unwrap_or_default();
        let mut last: HashMap<_, _> =
            page.and_then(|page| rmp_serde::from_slice(&page).ok()).unwrap_or_default();
        last.extend(self.token_uses.lock().uses.iter().map(|(hash, used)| (*hash, used.last)));
        last
    }

    /// A failure costs only the times, so nobody is told of one.
    pub(crate) async fn save_token_uses(&self) {
        let kernel = self.kernel();
        let tokens = &kernel.state.roster.tokens;
        let now = self.context.clock.wall();
        let is_listed =
            |hash: &Digest| tokens.get(hash).or(tokens.ended(hash, now)).is_some_and(|it| !it.is_revoked);
        {
            let mut all = self.token_uses.lock();
            all.is_save_due = false;
            all.uses.retain(|hash, _| is_listed(hash));
            if all.uses.values().all(|used| used.saved == Some(used.last)) {
                return;
            }
            for used in all.uses.values_mut() {
                used.saved = Some(used.last);
            }
        }
        let mut last = self.last_uses().await;
        last.retain(|hash, _| is_listed(hash));
        let mut changes = Changes::default();
        changes.put(Page::TokenUses, &rmp_serde::to_vec(&last).expect("they are hashes and times"));
        _ = self.log.change_pages(changes).await;
    }
}
