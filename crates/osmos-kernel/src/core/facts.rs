//! Facts: what a rule has decided, in its family's own types. They are what replay reads, in place of the body.
//!
//! An event has any number of them, from any family that its rule may use. A `task.done` that settles a question is
//! stored with these:
//!
//! ```text
//! "facts": [["questions", {"moot": 7}], ["tasks", {"closed": {"task": 7, "outcome": "done"}}]]
//! ```
//!
//! No erasure reaches them. So a fact may copy only those fields of a body that can't be erased either, which
//! `erasures/fields.rs` settles: numbers, names and labels, and never a `text`, a `title` or a `reason`.

use std::{any::Any, fmt, sync::Arc};

use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, Error as _},
};
use serde_json::value::{RawValue, to_raw_value};

use super::Hooks;

/// All that can happen in one family, as an enum. Its JSON is part of the data format.
pub trait Fact: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// The name that it is stored under.
    const FAMILY: &'static str;
}

/// For a family that records nothing of its own.
#[derive(Serialize, Deserialize)]
pub(crate) enum NoFact {}

impl Fact for NoFact {
    const FAMILY: &'static str = "";
}

/// The facts of one event, in the order in which they were added.
#[derive(Clone, Default)]
pub struct Facts(Vec<Arc<dyn AnyFact>>);

/// A fact with its type taken away, so that one list can hold those of any family.
trait AnyFact: Any + Send + Sync {
    fn to_json(&self) -> (&'static str, Box<RawValue>);
}

impl<F: Fact> AnyFact for F {
    fn to_json(&self) -> (&'static str, Box<RawValue>) {
        (F::FAMILY, to_raw_value(self).expect("maps in facts have string keys"))
    }
}

impl Facts {
    pub(crate) fn add(&mut self, fact: impl Fact) {
        self.0.push(Arc::new(fact));
    }

    /// Those of one family.
    pub fn of<F: Fact>(&self) -> impl Iterator<Item = &F> {
        self.0.iter().filter_map(|fact| (&**fact as &dyn Any).downcast_ref())
    }

    pub(crate) fn to_json(&self) -> Box<RawValue> {
        let all = Vec::from_iter(self.0.iter().map(|fact| fact.to_json()));
        to_raw_value(&all).expect("each is JSON already")
    }

    pub(crate) fn from_json(families: &[Hooks], json: &RawValue) -> serde_json::Result<Self> {
        let mut facts = Self::default();
        for (name, fact) in serde_json::from_str::<Vec<(&str, &RawValue)>>(json.get())? {
            let unknown = || serde_json::Error::custom(format!("no family is called {name}"));
            let family = families.iter().find(|family| family.name == name).ok_or_else(unknown)?;
            (family.read_fact)(fact, &mut facts)?;
        }
        Ok(facts)
    }
}

impl PartialEq for Facts {
    fn eq(&self, other: &Self) -> bool {
        self.to_json().get() == other.to_json().get()
    }
}

impl fmt::Debug for Facts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_json().get())
    }
}

/// For `skip_serializing_if`, so that a fact is stored without the terms that it doesn't use.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
