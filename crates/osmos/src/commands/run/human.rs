//! The person at the terminal, who answers for the team's humans.

use anstream::eprintln;
use osmos_client::{Client, Holder};
use osmos_model::{AgentName, Event, Kind, plain, team::Team, text::printable};
use tokio::sync::mpsc;

use crate::{
    commands::answer,
    failure::Result,
    output::{ALERT, BAD},
};

pub(super) struct Human {
    admin: Client,
    /// Each human who may answer, with a token for this run and its id.
    seats: Vec<(AgentName, Client, String)>,
    lines: mpsc::Receiver<String>,
    /// The question on the screen, and who it is put to. A typed line answers this one and no other.
    asked: Option<(Event, Client)>,
}

impl Human {
    pub(super) async fn seat(admin: &Client, team: &Team) -> Result<Self> {
        let mut seats = Vec::new();
        for (name, _) in team.agents.iter().filter(|(_, agent)| agent.human) {
            let token = admin.issue(Holder::Agent(name), false).await?;
            seats.push((name.clone(), admin.with_token(&token.token), token.id));
        }
        // A thread of its own, since a blocked read would keep the runtime from ending.
        let (typed, lines) = mpsc::channel(16);
        std::thread::spawn(move || {
            std::io::stdin()
                .lines()
                .map_while(std::result::Result::ok)
                .try_for_each(|line| typed.blocking_send(line))
        });
        Ok(Self { admin: admin.clone(), seats, lines, asked: None })
    }

    pub(super) async fn typed(human: &mut Option<Self>) -> String {
        match async { human.as_mut()?.lines.recv().await }.await {
            Some(line) => line,
            None => std::future::pending().await,
        }
    }

    pub(super) fn is_asked(&self) -> bool {
        self.asked.is_some()
    }

    /// The oldest question that waits, as it is put to the person.
    pub(super) async fn prompt(&mut self) -> Option<String> {
        let mut waiting = Vec::new();
        for client in self.seats.iter().map(|(_, client, _)| client).chain([&self.admin]) {
            let may_answer =
                client.types().await.is_ok_and(|types| types.types.contains_key(Kind::Answer.name()));
            let answerer = if may_answer { client } else { &self.admin };
            waiting.extend(
                client.inbox().await.unwrap_or_default().into_iter().map(|event| (event, answerer.clone())),
            );
        }
        self.asked = waiting.into_iter().min_by_key(|(event, _)| event.seq);
        let (question, _) = self.asked.as_ref()?;
        let how = match question.kind() {
            Kind::Intent | Kind::Escalation | Kind::TaskSubmit => "Approve it? Type y or n, and any remark:",
            _ if question.body.contains_key("options") => "Type one of its options:",
            _ => "Type your answer:",
        };
        Some(format!("\n{ALERT}For you:{ALERT:#} {}\n{ALERT}{how}{ALERT:#}", plain::in_full(question)))
    }

    /// What is typed before a question is on the screen answers nothing.
    pub(super) async fn answer(&mut self, line: &str) {
        let (Some((question, client)), line) = (self.asked.take(), line.trim()) else { return };
        let (word, remark) = line.split_once([' ', ',']).unwrap_or((line, ""));
        let approve = match word.to_lowercase().as_str() {
            "" => return,
            "y" | "yes" => Some(true),
            "n" | "no" => Some(false),
            _ => None,
        };
        let draft = match question.kind() {
            Kind::Intent | Kind::Escalation | Kind::TaskSubmit => answer::draft(
                question.seq,
                approve,
                Some(remark.trim()).filter(|text| !text.is_empty()),
                None,
            ),
            _ if question.body.contains_key("options") => answer::draft(question.seq, None, None, Some(line)),
            _ => answer::draft(question.seq, approve.filter(|_| remark.is_empty()), Some(line), None),
        };
        if let Err(error) = client.post_one(draft).await {
            eprintln!(
                "{BAD}error:{BAD:#} {}",
                printable(error.to_string().lines().next().unwrap_or_default())
            );
        }
    }

    pub(super) async fn leave(self) {
        for (name, _, id) in &self.seats {
            _ = self.admin.revoke(Holder::Agent(name), Some(id)).await;
        }
    }
}
