//! A toy family, which `docs/architecture.md` walks through. An agent puts a kettle on, and is told when it boils.

use osmos_model::{AgentName, Refusal, Seq, Timestamp, body, record::Rank};
use serde::{Deserialize, Serialize};

use crate::core::{
    BareEvent, Context, Effects, Fact, Family, PendingEvent, Reader, Rule, State, Stop, Table, Timer,
    Transaction,
};

const BOIL_S: u64 = 120;

/// Who has put each kettle on, and when it boils.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Kettles(Table<(AgentName, Timestamp)>);

#[derive(Deserialize)]
struct PutOn {
    cups: u8,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum KettleFact {
    PutOn,
    Boiled(Seq),
}

impl Fact for KettleFact {
    const FAMILY: &'static str = "kettles";
}

impl Family for Kettles {
    type Fact = KettleFact;
    type Soft = ();

    const RULES: &[Rule] = &[Rule::named("kettle.on", put_on)];

    fn apply(&mut self, fact: &KettleFact, event: &BareEvent<'_>, _: &State) {
        match fact {
            KettleFact::PutOn => self.0.insert(event.seq, (event.from.clone(), event.time.plus_s(BOIL_S))),
            KettleFact::Boiled(kettle) => _ = self.0.remove(*kettle),
        }
    }

    fn retimed_by(_: &State, fact: &KettleFact) -> Vec<Seq> {
        match fact {
            KettleFact::PutOn => Vec::new(),
            KettleFact::Boiled(kettle) => vec![*kettle],
        }
    }

    fn timed(state: &State) -> Vec<Seq> {
        state.get::<Self>().0.iter().map(|(kettle, _)| kettle).collect()
    }

    fn timer(state: &State, subject: Seq, _: Timestamp) -> Option<Timer> {
        let (_, boils) = state.get::<Self>().0.get(subject)?;
        Some(Timer::new("kettle", *boils, boil))
    }

    fn brief_lines(reader: &Reader<'_>) -> String {
        let kettles = reader.kernel.state.get::<Self>().0.iter();
        let own = kettles.filter(|(_, (owner, _))| owner == reader.name());
        own.map(|(kettle, _)| format!("Your kettle {kettle} is on.\n")).collect()
    }
}

fn put_on(_: &Context<'_>, new: PendingEvent) -> Result<Effects, Stop> {
    let PutOn { cups } = body::read(&new.body)?;
    if cups == 0 {
        return Err(Refusal::invalid("this kettle is empty", "give `cups` of 1 or more").into());
    }
    Ok(Effects::accept(new.stating(KettleFact::PutOn)))
}

fn boil(tx: &mut Transaction<'_>, kettle: Seq) {
    let owner = tx.get::<Kettles>().0.get(kettle).map(|(owner, _)| owner.clone());
    let r#type = "kettle.boiled".parse().expect("this is the name of a type");
    let boiled =
        PendingEvent::by(AgentName::OSMOS, r#type, Default::default()).telling(owner, Rank::Addressed);
    tx.emit(boiled.stating(KettleFact::Boiled(kettle)));
}

#[cfg(test)]
mod tests {
    use osmos_model::{Drafts, api::PostQuery, team::Team};

    use super::*;
    use crate::{Credential, History, Kernel, Reading, WorkingCopy};

    fn decide<T>(
        kernel: &mut Kernel,
        now_s: u64,
        request: impl FnOnce(&mut Transaction<'_>) -> Result<T, Stop>,
    ) -> Result<T, Refusal> {
        let mut copy = WorkingCopy::of(kernel.clone());
        let decision = copy.decide(Timestamp::default().plus_s(now_s), &History::default(), request);
        *kernel = Kernel::clone(&copy);
        decision.unwrap().reply
    }

    fn put_on(kernel: &mut Kernel, cups: u8) -> Result<(), Refusal> {
        let draft =
            Drafts::parse(format!(r#"{{"type": "kettle.on", "body": {{"cups": {cups}}}}}"#).as_bytes())?;
        decide(kernel, 0, |tx| tx.post(&Credential::Admin, &draft, &PostQuery::default()).map(drop))
    }

    fn brief_lines(kernel: &Kernel) -> String {
        kernel.reader(&Credential::Admin).unwrap().brief_lines()
    }

    #[test]
    fn a_kettle_is_checked_shown_kept_through_a_restart_and_boils_on_time() {
        let mut kernel = Kernel::new("kitchen".parse().unwrap());
        decide(&mut kernel, 0, |tx| tx.set_team(&Team::default())).unwrap();
        assert_eq!(put_on(&mut kernel, 0).unwrap_err().detail, "this kettle is empty");
        put_on(&mut kernel, 2).unwrap();

        let mut kernel = Kernel::restore("kitchen".parse().unwrap(), &kernel.snapshot()).unwrap();
        kernel.start(Default::default(), Reading::default());
        decide(&mut kernel, BOIL_S - 1, |tx| tx.tick()).unwrap();
        assert_eq!(brief_lines(&kernel), "Your kettle #3 is on.\n");

        decide(&mut kernel, BOIL_S, |tx| tx.tick()).unwrap();
        assert_eq!(brief_lines(&kernel), "");
        assert!(kernel.reader(&Credential::Admin).unwrap().is_unread(Seq(4)));
    }
}
