use osmos_model::{
    Event,
    api::word,
    group::GroupStatus,
    line,
    text::{clip, listed},
};

use crate::{
    connect::{Connect, Needs},
    failure::Result,
    output::{BOLD, Output},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    connect: Connect,
}

pub(crate) async fn run(args: Args, out: Output) -> Result {
    let found = args.connect.with(Needs::Space, async |client| Ok(client.groups().await?)).await?;
    if found.groups.is_empty() {
        anstream::eprintln!("No group is open.");
    }
    out.print(&found, || found.groups.iter().map(describe).collect())
}

fn describe(
    GroupStatus { group, event, room, lead, members, under, plan, successor, incident }: &GroupStatus,
) -> String {
    let said = |event: &Event| clip(&line::body(event), 600);
    let passing =
        successor.as_ref().map(|successor| format!(", until {successor} accepts")).unwrap_or_default();
    let mut rows =
        vec![("room", room.to_string()), ("lead", format!("{lead}{passing}")), ("members", listed(members))];
    rows.extend(under.map(|under| ("under", under.to_string())));
    rows.extend(plan.as_ref().map(|plan| ("plan", said(plan))));
    if let Some(incident) = incident {
        rows.extend(incident.summary.clone().map(|summary| ("summary", summary)));
        rows.push(("alerts", format!("{} firing, {} resolved", incident.firing, incident.resolved)));
        rows.extend(incident.hypotheses.iter().map(|it| {
            let status = word(&it.status);
            let text = said(&it.event);
            (
                "cause?",
                format!(
                    "{} is {status}, with {} for and {} against: {text}",
                    it.event.seq,
                    it.supporting.len(),
                    it.opposing.len()
                ),
            )
        }));
    }
    let head = match (event, incident) {
        (Some(event), Some(incident)) => {
            let severity = incident.severity.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
            format!("{}: {}{severity}", line::head(event), incident.title)
        }
        (Some(event), None) => format!("{}: {}", line::head(event), said(event)),
        (None, _) => group.to_string(),
    };
    format!(
        "{BOLD}{head}{BOLD:#}\n{}",
        rows.iter().map(|(label, text)| format!("  {label:8}{text}\n")).collect::<String>()
    )
}
