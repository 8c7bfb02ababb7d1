//! The network doors of Osmos. They translate, and hold no rule.
//!
//! This crate is internal. Its Rust API may change in any release.

mod alerts;
mod console;
mod handlers;
mod mcp;
mod openapi;
mod routes;
mod stream;
mod webhooks;
mod wire;

use std::{sync::Arc, time::Duration};

use axum::{Router, routing::get, serve::ListenerExt};
use osmos_node::Node;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub use self::openapi::document as openapi;

/// How long requests in flight get to finish.
const GRACE: Duration = Duration::from_secs(5);

/// Serves `node` until `stop`, then stops the node too. `hosts` are the names, besides
/// addresses and `localhost`, under which the console answers.
pub async fn serve(
    node: Arc<Node>,
    listener: TcpListener,
    hosts: Vec<String>,
    stop: CancellationToken,
) -> std::io::Result<()> {
    let router = routes::all()
        .into_iter()
        .fold(Router::new(), |router, route| router.route(&route.pattern(), route.handler));
    // A 404 would tell an MCP client that its session has ended. It must get a 405.
    let router = router.route(mcp::PATH, get(mcp::serve).delete(mcp::serve));
    let router = router
        .merge(console::router(hosts))
        .fallback(handlers::no_route)
        .method_not_allowed_fallback(handlers::no_route);
    let listener = listener.tap_io(|connection| _ = connection.set_nodelay(true));
    // As a service, the router is built once and not for each connection.
    let service = router.with_state(node.clone()).into_make_service();
    let serving = axum::serve(listener, service).with_graceful_shutdown(stop.clone().cancelled_owned());
    let grace = async {
        stop.cancelled().await;
        node.drain();
        tokio::time::sleep(GRACE).await;
    };
    let courier = tokio::spawn(webhooks::deliver(node.clone()));
    let served = tokio::select! {
        served = serving => served,
        () = grace => Ok(()),
    };
    courier.abort();
    node.stop().await;
    served
}
