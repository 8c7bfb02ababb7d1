//! Which events tell of incidents. The node fetches them, and each then passes the gate.

use osmos_kernel::Reader;
use osmos_model::{Kind, Room, Seq, incident::Story};

use osmos_text::terms::Term;

use crate::index::{Catalog, Found, Sight, seqs, term_of_parent};

/// The events that opened incidents, newest first.
pub fn openings(reader: &Reader<'_>, catalog: &Catalog) -> Vec<Seq> {
    let all = catalog.of_kinds(&[Kind::IncidentOpen], &(0..=reader.kernel.head().0));
    if all.is_empty() {
        return Vec::new();
    }
    let sight = Sight::of(reader, catalog, Seq(0), |class| class.r#type.kind() == Kind::IncidentOpen);
    seqs::newest(&sight.readable).collect()
}

/// What to ask of the index.
pub fn terms(incident: Seq) -> [Term; 1] {
    [term_of_parent(incident)]
}

/// Those that its [`Story`] is made of, oldest first. `found` is for its [`terms`].
pub fn events(reader: &Reader<'_>, catalog: &Catalog, found: &Found, incident: Seq) -> Vec<Seq> {
    let room = Room::of_group(incident);
    let sight = Sight::of(reader, catalog, incident, |class| Story::KINDS.contains(&class.r#type.kind()));
    let own =
        sight.select(|class| class.room == room) | sight.having(found, &terms(incident), &sight.readable);
    own.iter().map(Seq).collect()
}
