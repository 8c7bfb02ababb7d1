//! Asks the medium whether an agent's call may be made.

use std::{collections::HashMap, time::Duration};

use osmos_client::Client;
use osmos_model::{
    AgentName, Body, Code, Digest, Refusal, Room, Seq,
    api::PostQuery,
    call::{Call, WouldStop},
    limits,
    text::{clip, one_line},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    sync::{OnceCell, oneshot},
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use crate::{
    calls::{Announcement, Begun, Hold, Secrets},
    proxy::Proxy,
    round::Round,
};

/// Long enough for the medium to restart, and well short of when a client gives up.
const PATIENCE: Duration = Duration::from_secs(10);
/// In shadow mode, a medium that is down must hardly delay a call.
const SHADOW_PATIENCE: Duration = Duration::from_secs(1);
const CAUSE_CHARS: usize = 400;

/// The bearer of one token.
pub(crate) struct Agent {
    pub(crate) client: Client,
    name: OnceCell<AgentName>,
    /// Its calls that hold something, by their intents, each with what signals its end.
    /// It is locked while one is announced, so that a call which conflicts with that finds it here.
    holding: tokio::sync::Mutex<HashMap<Seq, CancellationToken>>,
    /// Its calls whose server has asked the client for input, by what they call.
    pub(crate) parked: Mutex<HashMap<Digest, Parked>>,
}

/// Dropping it gives the call up.
pub(crate) struct Parked {
    pub(crate) intent: Option<Seq>,
    pub(crate) next_round: oneshot::Sender<Round>,
}

/// A call as the guard judges it.
pub(crate) struct Attempt<'a> {
    pub(crate) tool: &'a str,
    pub(crate) args: &'a Body,
    pub(crate) is_marked_read_only: bool,
}

impl Agent {
    pub(crate) fn new(client: Client) -> Self {
        Self { client, name: OnceCell::new(), holding: Default::default(), parked: Mutex::default() }
    }

    async fn name(&self) -> osmos_client::Result<&AgentName> {
        let ask = async || {
            let status = self.client.status().await?;
            if status.is_human(&status.you) {
                tracing::warn!(
                    "{} is a human, so its calls need no approval, and no halt stops them",
                    status.you
                );
            }
            Ok(status.you)
        };
        self.name.get_or_try_init(ask).await
    }

    /// The secrets that its calls' records leave out.
    pub(crate) fn secrets(&self, proxy: &Proxy) -> Secrets {
        Secrets([&proxy.secrets.0[..], &[self.client.token().to_owned()]].concat())
    }

    /// Logs the call, and takes its hold. It waits for the agent's own calls on the same resources, unless `gone` comes.
    pub(crate) async fn admit(
        &self,
        proxy: &Proxy,
        attempt: &Attempt<'_>,
        gone: impl Future<Output = ()>,
    ) -> Result<Begun, Refusal> {
        let hold = hold_for(proxy, attempt)?;
        let query = PostQuery {
            ack_shown: Some(true),
            page_bytes: Some(limits::RESULT_BYTES - 1_024),
            ..PostQuery::default()
        };
        tokio::pin!(gone);
        loop {
            let mut holding = self.holding.lock().await;
            let refusal =
                match within(PATIENCE, self.announce(proxy, attempt, hold.clone(), None, &query)).await {
                    Ok(begun) => {
                        holding.extend(begun.intent.map(|intent| (intent, CancellationToken::new())));
                        return Ok(begun);
                    }
                    Err(refusal) => refusal,
                };
            let own_call = refusal.facts.event.and_then(|intent| holding.get(&intent)).cloned();
            drop(holding);
            let Some(own_call) = own_call else { return Err(refusal) };
            // A user who declines to give input tells nobody, so the agent's next call shows that.
            self.parked.lock().retain(|_, parked| parked.intent != refusal.facts.event);
            tokio::select! {
                () = own_call.cancelled() => {}
                () = &mut gone => return Err(refusal),
            }
        }
    }

    /// Logs the call, with whatever would have stopped it. `None` if it can't be logged.
    pub(crate) async fn admit_in_shadow(&self, proxy: &Proxy, attempt: &Attempt<'_>) -> Option<Begun> {
        let query = PostQuery { quiet: Some(true), ..PostQuery::default() };
        let hold = hold_for(proxy, attempt);
        let tried = async { self.announce(proxy, attempt, hold.clone()?, None, &query).await };
        let refusal = match within(SHADOW_PATIENCE, tried).await {
            Ok(begun) => return Some(begun),
            Err(refusal) => refusal,
        };
        let detail = one_line(&clip(&refusal.detail, CAUSE_CHARS));
        let who = self.name.get().map_or("an agent", |name| name);
        tracing::warn!(
            "would have stopped {who}'s call of {} ({}): {detail}",
            one_line(attempt.tool),
            refusal.code
        );
        if refusal.code == Code::Unavailable {
            return None;
        }
        // Its resources may be what was wrong with it.
        let hold =
            hold.ok().filter(|_| !matches!(refusal.code, Code::Invalid | Code::TooLarge)).unwrap_or_default();
        let would_stop = Some(WouldStop { code: refusal.code, detail });
        within(SHADOW_PATIENCE, self.announce(proxy, attempt, hold, would_stop, &query)).await.ok()
    }

    /// Lets the agent's calls that wait for this one go on.
    pub(crate) async fn let_go(&self, begun: Begun) {
        if let Some(intent) = begun.intent
            && let Some(ended) = self.holding.lock().await.remove(&intent)
        {
            ended.cancel();
        }
    }

    async fn announce(
        &self,
        proxy: &Proxy,
        attempt: &Attempt<'_>,
        hold: Hold,
        would_stop: Option<WouldStop>,
        query: &PostQuery,
    ) -> Result<Begun, Refusal> {
        let args = self.secrets(proxy).blank_args(attempt.args);
        // Keyed, so that a reader of the log can't test guesses at a secret.
        let seal = || Digest::of(self.client.token().as_bytes()).keyed(&[&attempt.digest().0]).to_string();
        let call = Call {
            tool: format!("{}.{}", proxy.settings.name, attempt.tool),
            seal: (args != *attempt.args).then(seal),
            args,
            would_stop,
            ..Call::default()
        };
        let name = self.name().await?;
        let announcement = Announcement {
            call,
            hold,
            // Its arguments and its result may be for no other agent.
            room: Room::pair(name, &AgentName::ADMIN),
            receipts: Vec::new(),
            key: format!("guard-{}", crate::unique()),
        };
        Ok(announcement.post(&self.client, query).await?)
    }
}

impl Attempt<'_> {
    /// The same for two calls of one tool with the same arguments, in any order.
    pub(crate) fn digest(&self) -> Digest {
        let mut call: Value = json!([self.tool, self.args]);
        call.sort_all_objects();
        Digest::of(call.to_string().as_bytes())
    }
}

pub(crate) fn ttl_s(proxy: &Proxy) -> u64 {
    proxy.settings.tool.ttl_s.unwrap_or(limits::GUARD_TTL_S)
}

fn hold_for(proxy: &Proxy, attempt: &Attempt<'_>) -> Result<Hold, Refusal> {
    let hold = Hold::for_call(&proxy.settings.tool, attempt.tool, attempt.is_marked_read_only, attempt.args)?;
    Ok(Hold { ttl_s: Some(ttl_s(proxy)), is_shadow: proxy.settings.is_shadow, ..hold })
}

async fn within(
    patience: Duration,
    asking: impl Future<Output = Result<Begun, Refusal>>,
) -> Result<Begun, Refusal> {
    let silent = || Refusal::new(Code::Unavailable, "the medium doesn't answer", "try again later");
    timeout(patience, asking).await.unwrap_or_else(|_| Err(silent()))
}
