//! A node's secrets and tokens, all derived from one seed.

use std::sync::atomic::{AtomicU64, Ordering};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD as BASE64};
use osmos_model::Digest;

pub struct Entropy {
    seed: Digest,
    drawn: AtomicU64,
}

impl Entropy {
    pub fn from_system() -> std::io::Result<Self> {
        let mut seed = Digest::default();
        getrandom::fill(&mut seed.0).map_err(|error| std::io::Error::other(error.to_string()))?;
        Ok(Self::from_seed(seed))
    }

    /// For tests and simulations, which must repeat.
    pub fn from_seed(seed: Digest) -> Self {
        Self { seed, drawn: AtomicU64::new(0) }
    }

    /// The prefix lets secret scanners find a token that has leaked.
    pub fn token(&self) -> String {
        format!("osm_{}", BASE64.encode(self.draw().prefix::<24>()))
    }

    pub(crate) fn draw(&self) -> Digest {
        self.seed.keyed(&[&self.drawn.fetch_add(1, Ordering::Relaxed).to_le_bytes()])
    }
}
