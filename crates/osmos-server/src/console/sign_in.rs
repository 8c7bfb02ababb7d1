//! Signing in and out. A browser has a cookie for each space that it is signed in to, or one for the admin of all.

use std::{collections::HashMap, sync::Arc};

use axum::{
    Extension, Form,
    extract::{Path, State, rejection::FormRejection},
    http::{HeaderMap, HeaderName, StatusCode, header, request::Parts},
    response::{AppendHeaders, Html, IntoResponse, Redirect, Response},
};
use maud::html;
use osmos_model::{Code, Refusal, SpaceName, limits, text::quoted};
use osmos_node::{Node, Session, space_named_by};

use super::{
    layout::{Refused, plain},
    proxy::Colleague,
    wording,
};
use crate::wire::{Token, header_text, is_tls};

/// The field in which the script sends the secret that a sign-in is bound to.
pub(super) const PROOF: &str = "proof";
const SIGNED_OUT: &str = "you are not signed in";

pub(super) async fn with_token(
    State(node): State<Arc<Node>>,
    headers: HeaderMap,
    Form(form): Form<HashMap<String, String>>,
) -> Response {
    let token = form.get("token").map_or("", |token| token.trim());
    let session = node.sign_in(token, form.contains_key("read_only")).await;
    // The server's log names a token that is refused.
    (Extension(Token(token.to_owned())), admit(&node, &headers, session, form.get(PROOF), None))
        .into_response()
}

/// A chat or a mail scanner fetches every link that it sees, and some run the page's scripts. So only a click uses one up.
pub(super) async fn link_page() -> Html<String> {
    let form = html! {
        p { "This link signs you in to the console, once." }
        form.stack method="post" { button.primary autofocus { "Sign in" } }
    };
    plain("Sign in", &form)
}

pub(super) async fn with_link(
    State(node): State<Arc<Node>>,
    headers: HeaderMap,
    Path(code): Path<String>,
    form: Result<Form<HashMap<String, String>>, FormRejection>,
) -> Result<Response, Refused> {
    let signed = node.use_link(&code);
    let space = space_named_by(&code);
    if let (Err(_), Some(space)) = (&signed, &space)
        && session(&node, &headers, space).await?.is_some()
    {
        return Ok(Redirect::to(&first_page(space)).into_response());
    }
    Ok(admit(&node, &headers, signed, form.unwrap_or_default().get(PROOF), space.as_ref()))
}

pub(super) async fn sign_out(State(node): State<Arc<Node>>, headers: HeaderMap) -> Result<Response, Refused> {
    for (_, cookie) in cookies(&headers).collect::<Vec<_>>() {
        if let Some(session) = node.resume(cookie).await? {
            node.sign_out(&session).await?;
        }
    }
    Ok((AppendHeaders(forget_all(&headers, "")), Redirect::to("/")).into_response())
}

/// Who is looking at `space`. A sign-in of the browser's own comes first, so that a colleague can still be the admin.
pub(super) async fn visitor(
    node: &Node,
    space: &str,
    parts: &Parts,
) -> Result<(Session, Option<String>), Refusal> {
    let own = session(node, &parts.headers, space).await?;
    let Some(Colleague(colleague)) = parts.extensions.get::<Colleague>() else {
        let hint = "a sign-in lasts a day, and ends with its token";
        return Ok((own.ok_or(Refusal::new(Code::Unauthenticated, SIGNED_OUT, hint))?, None));
    };
    if let Some(own) = own {
        return Ok((own, None));
    }
    let session = node.sign_in_colleague(space, colleague).await?;
    Ok((session.ok_or_else(|| no_human(colleague))?, Some(colleague.clone())))
}

pub(super) fn no_human(colleague: &str) -> Refusal {
    let hint =
        "open a link to your space, or have the admin add you to a human's `colleagues` in its team file";
    Refusal::new(
        Code::Unauthenticated,
        format!("no human here has {} among its colleagues", quoted(colleague)),
        hint,
    )
}

/// The sign-in that opens `space`. One for that space is newer than the admin's, which would have replaced it.
pub(crate) async fn session(
    node: &Node,
    headers: &HeaderMap,
    space: &str,
) -> Result<Option<Session>, Refusal> {
    let mut offered = Vec::from_iter(cookies(headers).map(|(_, cookie)| (Session::space_in(cookie), cookie)));
    offered.retain(|(own, _)| own.as_ref().is_none_or(|own| **own == *space));
    offered.sort_by_key(|(own, _)| own.is_none());
    for (_, cookie) in offered {
        if let Some(session) = node.resume(cookie).await? {
            return Ok(Some(session));
        }
    }
    Ok(None)
}

/// The spaces that a browser is signed in to, oldest first. `None` if it has no sign-in at all.
pub(super) async fn signed_in_to(node: &Node, parts: &Parts) -> Result<Option<Vec<SpaceName>>, Refusal> {
    let mut spaces = Vec::new();
    for (_, cookie) in cookies(&parts.headers).collect::<Vec<_>>() {
        match (node.resume(cookie).await?, Session::space_in(cookie)) {
            (Some(admin), None) => return node.spaces_of(&admin).await.map(Some),
            (Some(_), own) => spaces.extend(own),
            // Only the space's own node can check it, and does so for each of its pages.
            (None, own) => spaces.extend(own.filter(|own| node.is_elsewhere(own))),
        }
    }
    if let Some(Colleague(colleague)) = parts.extensions.get() {
        let theirs = node.spaces_of_colleague(colleague).await?;
        spaces.retain(|space| !theirs.contains(space));
        spaces.extend(theirs);
    }
    Ok(Some(spaces).filter(|spaces| !spaces.is_empty()))
}

/// The space whose node is to answer a request that names none: that of the page it came from, or of any sign-in.
pub(crate) fn home_space(headers: &HeaderMap) -> Option<SpaceName> {
    let claimed = Vec::from_iter(cookies(headers).filter_map(|(_, cookie)| Session::space_in(cookie)));
    let referer = header_text(headers, header::REFERER);
    let of_page = claimed.iter().find(|space| referer.contains(&format!("/console/{space}/")));
    of_page.or(claimed.first()).cloned()
}

pub(super) fn first_page(space: &str) -> String {
    format!("/console/{space}/now")
}

/// The cookies that this server has set, each with its name.
fn cookies(headers: &HeaderMap) -> impl Iterator<Item = (&str, &str)> {
    let stem = cookie_name(headers, None);
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    let cookies = lines.flat_map(|line| line.split(';')).filter_map(|cookie| cookie.trim().split_once('='));
    cookies.filter(move |(name, _)| {
        name.strip_prefix(&stem).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
    })
}

pub(super) fn page(refusal: Option<&Refusal>) -> Html<String> {
    let form = html! {
        @match refusal {
            Some(refusal) if refusal.detail == SIGNED_OUT => p { "Sign in to see this page. A sign-in lasts a day." },
            Some(refusal) => (wording::refusal(refusal)),
            None => {},
        }
        p { "Give your token, or run " code { "osmos console" } " and open the link that it prints." }
        form.stack method="post" action="/sign-in" {
            label { "Token" input type="password" name="token" required autofocus autocomplete="current-password"; }
            label.check { input type="checkbox" name="read_only"; "Only to read" }
            button.primary { "Sign in" }
        }
    };
    plain("Sign in", &form)
}

/// `space` is that of the link that was used.
fn admit(
    node: &Node,
    headers: &HeaderMap,
    session: Result<Session, Refusal>,
    proof: Option<&String>,
    space: Option<&SpaceName>,
) -> Response {
    let session = match session {
        Ok(session) => session.bound_to(proof.map(String::as_str)),
        Err(refusal) => return (StatusCode::UNAUTHORIZED, page(Some(&refusal))).into_response(),
    };
    let name = cookie_name(headers, session.space());
    let mut cookies = if session.space().is_none() { forget_all(headers, &name) } else { Vec::new() };
    cookies.push(set_cookie(headers, &name, &node.seal(&session), limits::SESSION_S));

    // The form for a token stands in for the page that was asked for.
    let asked = header_text(headers, header::REFERER).strip_prefix(header_text(headers, header::ORIGIN));
    let asked = asked.filter(|path| path.starts_with("/console/")).map(str::to_owned);
    let own = space.or(session.space()).map(|space| first_page(space));
    (AppendHeaders(cookies), Redirect::to(&asked.or(own).unwrap_or("/".into()))).into_response()
}

fn forget_all(headers: &HeaderMap, but: &str) -> Vec<(HeaderName, String)> {
    let others = cookies(headers).filter(|(name, _)| *name != but);
    others.map(|(name, _)| set_cookie(headers, name, "", 0)).collect()
}

/// `Lax`, so that a link from a chat or a pager arrives signed in. No GET changes the space.
fn set_cookie(headers: &HeaderMap, name: &str, value: &str, seconds: u64) -> (HeaderName, String) {
    let secure = if is_tls(headers) { "; Secure" } else { "" };
    (header::SET_COOKIE, format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"))
}

/// A browser keeps one set of cookies for all of a host's ports.
fn cookie_name(headers: &HeaderMap, space: Option<&SpaceName>) -> String {
    let port =
        header_text(headers, header::HOST).rsplit(':').next().and_then(|port| port.parse::<u16>().ok());
    let space = space.map(|space| format!("-{space}")).unwrap_or_default();
    format!("osmos-{}{space}", port.unwrap_or_default())
}
