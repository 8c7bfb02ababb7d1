//! What has followed from an event.

use osmos_kernel::Reader;
use osmos_model::{Kind, Seq};
use osmos_text::terms::Term;

use crate::index::{Catalog, Found, Sight, term_of_parent};

/// What to ask of the index.
pub fn terms(parent: Seq) -> Vec<Term> {
    vec![term_of_parent(parent)]
}

/// The readable events of these kinds that name `parent` among their parents, oldest first.
pub fn children(
    reader: &Reader<'_>,
    catalog: &Catalog,
    found: &Found,
    parent: Seq,
    kinds: &[Kind],
) -> Vec<Seq> {
    let sight = Sight::of(reader, catalog, parent, |class| kinds.contains(&class.r#type.kind()));
    sight.having(found, &terms(parent), &sight.readable).iter().map(Seq).collect()
}
