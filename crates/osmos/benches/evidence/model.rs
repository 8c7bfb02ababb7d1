//! A real model's vectors, made beforehand. So every brief has them all, as it does in a log that is older than a moment.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use futures_util::future::BoxFuture;
use osmos_client::variable;
use osmos_node::Embedder;
use osmos_server::Embeddings;

use crate::evidence::Log;

/// As much of a text as a node sends.
const TEXT_BYTES: usize = 1_000;
const BATCH: usize = 64;

struct Remembered(HashMap<String, Option<Vec<f32>>>);

/// `None` if no model is named.
pub(crate) fn for_logs(logs: &[Log]) -> Option<Arc<dyn Embedder>> {
    let name = variable("OSMOS_EMBEDDINGS_MODEL")?;
    let model =
        Embeddings::new(&variable("OSMOS_EMBEDDINGS")?, &name, variable("OSMOS_EMBEDDINGS_KEY")).unwrap();
    let said = logs.iter().flat_map(|log| &log.events).map(|said| &said.text);
    let asked = logs.iter().flat_map(|log| &log.questions).map(|question| &question.text);
    let texts = said.chain(asked).map(|text| text[..text.floor_char_boundary(TEXT_BYTES)].trim().to_owned());
    let texts = Vec::from_iter(texts.filter(|text| !text.is_empty()).collect::<BTreeSet<_>>());

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let vectors = texts.chunks(BATCH).flat_map(|batch| runtime.block_on(model.embed(batch)).unwrap());
    Some(Arc::new(Remembered(texts.iter().cloned().zip(vectors).collect())))
}

impl Embedder for Remembered {
    fn name(&self) -> &str {
        "remembered"
    }

    fn embed<'a>(&'a self, texts: &'a [String]) -> BoxFuture<'a, Result<Vec<Option<Vec<f32>>>, String>> {
        Box::pin(async { Ok(texts.iter().map(|text| self.0.get(text).cloned().flatten()).collect()) })
    }
}
