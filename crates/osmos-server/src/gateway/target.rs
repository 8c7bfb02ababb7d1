//! Which space a request is for, by the route that the router has matched.

use axum::{
    RequestExt,
    extract::{MatchedPath, RawPathParams, Request},
};
use osmos_model::{Code, Refusal, SpaceName};
use osmos_node::{Node, space_named_by};

use super::buffered::BufferedRequest;
use crate::{
    body::is_small,
    console,
    routes::Purpose,
    wire::{Problem, Token},
};

/// Some paths name no space, and their token, link or cookie does.
pub(super) async fn space_of(
    node: &Node,
    purpose: Purpose,
    mut request: Request,
) -> Result<(Option<SpaceName>, Request), Problem> {
    let params = request.extract_parts::<RawPathParams>().await.ok();
    let param = |wanted| params.iter().flatten().find(|(name, _)| *name == wanted).map(|(_, value)| value);
    let of_token = |token: &str| space_named_by(token).filter(|_| !node.is_admin(token));
    let space = match request.extensions().get::<MatchedPath>().map(MatchedPath::as_str) {
        _ if matches!(purpose, Purpose::ForToken | Purpose::Metrics) => {
            Token::among(request.headers()).and_then(|Token(token)| of_token(&token))
        }
        Some(console::HOME | console::SIGN_OUT) => console::home_space(request.headers()),
        Some(console::LINK) => param("code").and_then(space_named_by),
        Some(console::SIGN_IN) if !is_small(&request) => {
            return Err(Refusal::new(Code::TooLarge, "this form is too large", "send only a token").into());
        }
        Some(console::SIGN_IN) => {
            let form = BufferedRequest::read(request, purpose).await?;
            let token = url::form_urlencoded::parse(&form.body).find(|(name, _)| name == "token");
            return Ok((token.and_then(|(_, token)| of_token(token.trim())), form.to_request(node)));
        }
        _ => param("space").and_then(|space| space.parse().ok()),
    };
    Ok((space, request))
}
