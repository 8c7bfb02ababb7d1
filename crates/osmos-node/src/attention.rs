//! What a node remembers of an agent's briefs. Losing it costs only a recount.

use osmos_model::Seq;
use osmos_views::Backlog;

#[derive(Default)]
pub(crate) struct Attention {
    pub(crate) backlog: Backlog,
    pub(crate) shown: Vec<Seq>,
}

impl Attention {
    pub(crate) fn has_shown(&self, seq: Seq) -> bool {
        self.shown.contains(&seq)
    }
}
