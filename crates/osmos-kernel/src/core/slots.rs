//! One value for each family, of that family's own type. A clone shares the values until one is changed.

use std::{any::Any, sync::Arc};

pub(super) type Slot = Arc<dyn Any + Send + Sync>;

const MISPLACED: &str =
    "a slot holds its own family's type, and only earlier families are read while it changes";

#[derive(Clone)]
pub(super) struct Slots(Vec<Option<Slot>>);

impl Slots {
    pub(super) fn get<T: 'static>(&self, place: usize) -> &T {
        self.0[place].as_deref().and_then(|value| value.downcast_ref()).expect(MISPLACED)
    }

    pub(super) fn get_mut<T: Clone + Send + Sync + 'static>(&mut self, place: usize) -> &mut T {
        let mut value = self.take::<T>(place);
        Arc::make_mut(&mut value);
        let slot = self.0[place].insert(value);
        Arc::get_mut(slot).and_then(|value| value.downcast_mut()).expect(MISPLACED)
    }

    /// Leaves the slot empty, so that the value can be changed while the others are read.
    pub(super) fn take<T: Send + Sync + 'static>(&mut self, place: usize) -> Arc<T> {
        self.0[place].take().and_then(|value| value.downcast().ok()).expect(MISPLACED)
    }

    pub(super) fn put(&mut self, place: usize, value: Slot) {
        self.0[place] = Some(value);
    }
}

impl FromIterator<Slot> for Slots {
    fn from_iter<I: IntoIterator<Item = Slot>>(values: I) -> Self {
        Self(values.into_iter().map(Some).collect())
    }
}
