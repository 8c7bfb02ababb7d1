//! A state without what it keeps of agents' words. An erasure must leave this as it is.

use osmos_model::Digest;

use crate::state::State;

impl State {
    pub(super) fn outline(&self) -> Digest {
        let mut state = self.clone();
        state.artifacts.forget_contents();
        state.disputes.forget_stances();
        state.documents.forget_texts();
        state.questions.forget_prints();
        state.talk.forget_broadcasts();
        let claims = std::mem::take(&mut state.claims).outline();
        Digest::of(&state.to_snapshot()).keyed(&[&claims.0])
    }
}
