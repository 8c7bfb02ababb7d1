//! Accepting connections, up to a limit, and ending them.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::{
    Router,
    http::{Request, Uri, header},
    response::{IntoResponse, Response},
};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use osmos_model::{Refusal, limits};
use parking_lot::Mutex;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Semaphore,
};
use tokio_util::sync::CancellationToken;
use tower_service::Service;

use crate::handlers;

/// Connections past the limit that are being told so. Any more wait in the system's queue.
const REFUSED: usize = 1_024;
/// The most that a connection buffers, and so the size of a request's head.
const BUFFER_BYTES: usize = 128 << 10;

/// Once `closing`, it returns when the requests in flight have been answered.
pub(crate) async fn serve(listener: TcpListener, router: Router, closing: CancellationToken) {
    const PLACES: usize = limits::CONNECTIONS + REFUSED;
    let places = Arc::new(Semaphore::new(PLACES));
    let refusing = Router::new().fallback(refuse);
    let accept = async {
        while let Ok(place) = places.clone().acquire_owned().await {
            match listener.accept().await {
                Ok((stream, sender)) => {
                    let router = if places.available_permits() < REFUSED { &refusing } else { &router };
                    let talk = talk(stream, sender, router.clone(), closing.child_token());
                    tokio::spawn(async { (talk.await, place) });
                }
                Err(error) if error.kind() == std::io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    tracing::warn!("can't accept a connection: {error}");
                    tokio::time::sleep(Duration::from_millis(200)).await;
                }
            }
        }
    };
    closing.run_until_cancelled(accept).await;
    drop(listener);
    _ = places.acquire_many(PLACES as u32).await;
}

async fn talk(stream: TcpStream, sender: SocketAddr, router: Router, closing: CancellationToken) {
    _ = stream.set_nodelay(true);
    let router = Mutex::new(router);
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(Duration::from_secs(limits::IDLE_S))
        .max_buf_size(BUFFER_BYTES);
    let answer = |mut request: Request<Incoming>| {
        request.extensions_mut().insert(sender);
        router.lock().call(request)
    };
    let connection = http.serve_connection(TokioIo::new(stream), service_fn(answer));
    tokio::pin!(connection);
    if closing.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        _ = connection.await;
    }
}

/// A node that is full is still alive, and must not be killed for it.
async fn refuse(uri: Uri) -> Response {
    let refusal = Refusal::overloaded(format!("this node has {} connections", limits::CONNECTIONS));
    let reply = if uri.path() == "/healthz" { handlers::health().await } else { Err(refusal.into()) };
    ([(header::CONNECTION, "close")], reply).into_response()
}
