//! Being told to stop.

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::failure::Result;

/// Is cancelled by Ctrl-C or SIGTERM, and with `hangup` by the terminal closing.
pub(crate) fn interruption(hangup: bool) -> Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in
        [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hangup.then(SignalKind::hangup))
    {
        let mut signal = signal(kind)?;
        let stop = stop.clone();
        tokio::spawn(async move {
            signal.recv().await;
            stop.cancel();
        });
    }
    Ok(stop)
}
