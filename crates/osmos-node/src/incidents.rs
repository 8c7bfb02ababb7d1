//! Reads incidents, open or ended, from their events.

use osmos_kernel::{Holding, Seen};
use osmos_model::{
    Code, Event, Kind, Refusal, Resource, Seq,
    incident::{Headline, Story},
};
use osmos_views::incidents;

use crate::{Caller, unavailable};

/// Events that are fetched at one time.
const STEP: usize = 1_024;

impl Caller {
    /// Every incident that the caller may see, newest first.
    pub fn incidents(&self) -> Result<Vec<Seq>, Refusal> {
        let kernel = self.space.kernel();
        Ok(incidents::openings(&kernel.reader(&self.credential)?, &self.space.log.catalog))
    }

    pub async fn headline(&self, incident: Seq) -> Result<Headline, Refusal> {
        let open =
            self.space.read(|kernel, history| kernel.reader(&self.credential)?.headline(history, incident));
        match open.await? {
            Some(headline) => Ok(headline),
            None => Ok(self.story(incident).await?.headline),
        }
    }

    pub async fn story(&self, incident: Seq) -> Result<Story, Refusal> {
        let mut story = Story::begin(&self.opening(incident).await?);
        let log = &self.space.log;
        let kernel = self.space.kernel();
        let reader = kernel.reader(&self.credential)?;
        let found = self.look_up(kernel.head(), &incidents::terms(incident)).await?;
        for seqs in incidents::events(&reader, &log.catalog, &found, incident).chunks(STEP) {
            let fetched = log.fetch(seqs).await.map_err(unavailable)?;
            for event in fetched.iter().filter_map(|logged| reader.see(logged)).map(Seen::into_event) {
                story.add(&event);
            }
        }
        Ok(story)
    }

    pub async fn holders(&self, about: &[Resource]) -> Result<Vec<Holding>, Refusal> {
        self.space.read(|kernel, history| kernel.reader(&self.credential)?.holders(history, about)).await
    }

    async fn opening(&self, incident: Seq) -> Result<Event, Refusal> {
        let event = self.event(incident).await?;
        if event.kind() != Kind::IncidentOpen {
            let hint = "give the seq of an incident.open";
            return Err(Refusal::new(Code::NotFound, format!("{incident} is no incident"), hint));
        }
        Ok(event)
    }
}
