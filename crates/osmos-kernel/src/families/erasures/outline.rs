//! A state without what it keeps of agents' words. An erasure must leave this as it is.

use osmos_model::Digest;

use crate::{
    core::State,
    families::{
        artifacts::Artifacts, claims::Claims, dissent::Disputes, documents::Documents, questions::Questions,
        talk::Talk,
    },
};

impl State {
    pub(super) fn outline(&self) -> Digest {
        let mut state = self.clone();
        state.get_mut::<Artifacts>().forget_contents();
        state.get_mut::<Disputes>().forget_stances();
        state.get_mut::<Documents>().forget_texts();
        state.get_mut::<Questions>().forget_prints();
        state.get_mut::<Talk>().forget_broadcasts();
        let claims = std::mem::take(state.get_mut::<Claims>()).outline();
        Digest::of(&state.to_snapshot()).keyed(&[&claims.0])
    }
}
