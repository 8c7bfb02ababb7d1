//! Turns a form into a draft.

use std::collections::BTreeMap;

use axum::{Form, response::Redirect};
use osmos_model::{Code, Draft, EventType, Kind, Refusal, Seq};
use serde_json::{Value, json};

use super::{layout::Refused, sign_in::PROOF, visit::Visit};

pub(super) async fn act(
    visit: Visit,
    Form(mut form): Form<BTreeMap<String, String>>,
) -> Result<Redirect, Refused> {
    if visit.is_read_only || visit.past.is_some() {
        return Err(
            Refusal::new(Code::Denied, "this view is only for reading", "sign in again, to act").into()
        );
    }
    if !visit.session.is_proved_by(form.remove(PROOF).as_deref()) {
        return Err(
            Refusal::new(Code::Denied, "this is not the browser that signed in", "sign in again").into()
        );
    }
    let r#type: EventType = form.remove("type").unwrap_or_default().parse()?;
    let kind = r#type.kind();
    let mut draft = Draft::new(r#type, json!({}));
    let list = |typed: &str| {
        typed.split(',').map(str::trim).filter(|it| !it.is_empty()).map(str::to_owned).collect()
    };
    form.retain(|_, typed| !typed.trim().is_empty());
    [draft.to, draft.about] =
        ["to", "about"].map(|name| form.remove(name).as_deref().map(list).unwrap_or_default());
    draft.room = form.remove("room");
    draft.key = form.remove("key");
    for (name, typed) in form {
        let value = match &*name {
            "approve" => Value::Bool(typed == "yes"),
            "event" | "task" | "group" | "intent" | "proposal" | "version" | "restore" => typed
                .parse::<Seq>()
                .map_err(|hint| Refusal::invalid(format!("`{name}` names no event"), hint))?
                .into(),
            _ => typed.replace("\r\n", "\n").into(),
        };
        draft.body.insert(if name == "text" && kind == Kind::Task { "title".into() } else { name }, value);
    }
    // Several people may be one human.
    draft.body.shift_remove("colleague");
    draft.body.extend(visit.colleague.clone().map(|colleague| ("colleague".to_owned(), colleague.into())));
    visit.caller.clone().as_colleague(visit.colleague.clone()).post(draft.into()).await?;
    Ok(Redirect::to(&visit.path("now")))
}
