//! Signing in and out, and the cookie.

use std::{collections::HashMap, sync::Arc};

use axum::{
    Extension, Form,
    extract::{Path, State, rejection::FormRejection},
    http::{HeaderMap, StatusCode, header, request::Parts},
    response::{Html, IntoResponse, Redirect, Response},
};
use maud::html;
use osmos_model::{Code, Refusal, SpaceName, limits, text::quoted};
use osmos_node::{Node, Session};

use super::{
    layout::{Refused, plain, refusal_note},
    pages,
    proxy::Colleague,
    visit::Visit,
};
use crate::wire::{Token, header_text, is_tls};

/// The field in which the script sends the secret that a sign-in is bound to.
pub(super) const PROOF: &str = "proof";
const SIGNED_OUT: &str = "you are not signed in";

/// The newest space, or the way in.
pub(super) async fn home(
    State(node): State<Arc<Node>>,
    colleague: Option<Extension<Colleague>>,
    headers: HeaderMap,
) -> Result<Response, Refused> {
    let session = match (session(&node, &headers).await?, colleague) {
        (Some(session), _) => session,
        (None, Some(Extension(Colleague(colleague)))) => {
            let space =
                node.spaces_of_colleague(&colleague).await?.pop().ok_or_else(|| no_human(&colleague))?;
            return Ok(Redirect::to(&format!("/console/{space}/now")).into_response());
        }
        (None, None) => return Ok(page(None).into_response()),
    };
    let Some(space) = node.spaces_of(&session).await?.pop() else {
        let start = html! { p { "Make one with " code { "osmos apply" } ", or run a team with " code { "osmos run" } "." } };
        return Ok(plain("There is no space yet", &start).into_response());
    };
    pages::now(Visit::open(&node, &session, &space, Default::default()).await?)
        .await
        .map(IntoResponse::into_response)
}

pub(super) async fn with_token(
    State(node): State<Arc<Node>>,
    headers: HeaderMap,
    Form(form): Form<HashMap<String, String>>,
) -> Response {
    let token = form.get("token").map_or("", |token| token.trim());
    let session = node.sign_in(token, form.contains_key("read_only")).await;
    // The server's log names a token that is refused.
    (Extension(Token(token.to_owned())), admit(&node, &headers, session, form.get(PROOF))).into_response()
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
    if signed.is_err() && session(&node, &headers).await?.is_some() {
        return Ok(Redirect::to("/").into_response());
    }
    Ok(admit(&node, &headers, signed, form.unwrap_or_default().get(PROOF)))
}

pub(super) async fn sign_out(State(node): State<Arc<Node>>, headers: HeaderMap) -> Result<Response, Refused> {
    if let Some(session) = session(&node, &headers).await? {
        node.sign_out(&session).await?;
    }
    Ok(set_cookie(&headers, "", 0))
}

/// Who is looking at `space`. A sign-in of the browser's own comes first, so that a colleague can still be the admin.
pub(super) async fn visitor(
    node: &Node,
    space: &str,
    parts: &Parts,
) -> Result<(Session, Option<String>), Refusal> {
    let own = session(node, &parts.headers).await?;
    let Some(Colleague(colleague)) = parts.extensions.get::<Colleague>() else {
        let hint = "a sign-in lasts a day, and ends with its token";
        return Ok((own.ok_or(Refusal::new(Code::Unauthenticated, SIGNED_OUT, hint))?, None));
    };
    if let Some(own) = own.filter(|own| node.visit(own, space).is_ok()) {
        return Ok((own, None));
    }
    let session = node.sign_in_colleague(space, colleague).await?;
    Ok((session.ok_or_else(|| no_human(colleague))?, Some(colleague.clone())))
}

fn no_human(colleague: &str) -> Refusal {
    let hint =
        "open a link to your space, or have the admin add you to a human's `colleagues` in its team file";
    Refusal::new(
        Code::Unauthenticated,
        format!("no human here has {} among its colleagues", quoted(colleague)),
        hint,
    )
}

pub(crate) async fn session(node: &Node, headers: &HeaderMap) -> Result<Option<Session>, Refusal> {
    for cookie in cookies(headers).collect::<Vec<_>>() {
        if let Some(session) = node.resume(cookie).await? {
            return Ok(Some(session));
        }
    }
    Ok(None)
}

/// The space that the first page is to show.
pub(crate) async fn home_space(node: &Node, headers: &HeaderMap) -> Option<SpaceName> {
    let claimed = cookies(headers).find_map(Session::space_in);
    match claimed {
        None => node.spaces_of(&session(node, headers).await.ok()??).await.ok()?.pop(),
        own => own,
    }
}

fn cookies(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let name = cookie_name(headers);
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    let cookies = lines.flat_map(|line| line.split(';')).filter_map(|cookie| cookie.trim().split_once('='));
    cookies.filter(move |(other, _)| *other == name).map(|(_, value)| value)
}

pub(super) fn page(refusal: Option<&Refusal>) -> Html<String> {
    let form = html! {
        @match refusal {
            Some(refusal) if refusal.detail == SIGNED_OUT => p { "Sign in to see this page. A sign-in lasts a day." },
            Some(refusal) => (refusal_note(refusal)),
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

fn admit(
    node: &Node,
    headers: &HeaderMap,
    session: Result<Session, Refusal>,
    proof: Option<&String>,
) -> Response {
    match session.map(|session| session.bound_to(proof.map(String::as_str))) {
        Ok(session) => set_cookie(headers, &node.seal(&session), limits::SESSION_S),
        Err(refusal) => (StatusCode::UNAUTHORIZED, page(Some(&refusal))).into_response(),
    }
}

/// `Lax`, so that a link from a chat or a pager arrives signed in. No GET changes the space.
fn set_cookie(headers: &HeaderMap, value: &str, seconds: u64) -> Response {
    let cookie = format!(
        "{}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{}",
        cookie_name(headers),
        if is_tls(headers) { "; Secure" } else { "" }
    );
    // The form for a token stands in for the page that was asked for.
    let asked = header_text(headers, header::REFERER).strip_prefix(header_text(headers, header::ORIGIN));
    let page = asked.filter(|path| seconds > 0 && path.starts_with("/console/"));
    ([(header::SET_COOKIE, cookie)], Redirect::to(page.unwrap_or("/"))).into_response()
}

/// A browser keeps one set of cookies for all of a host's ports.
fn cookie_name(headers: &HeaderMap) -> String {
    let port =
        header_text(headers, header::HOST).rsplit(':').next().and_then(|port| port.parse::<u16>().ok());
    format!("osmos-{}", port.unwrap_or_default())
}
