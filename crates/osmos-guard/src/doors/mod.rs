//! How agents reach the guard.

mod http;
mod stdio;

pub use self::{http::serve_http, stdio::serve_stdio};
