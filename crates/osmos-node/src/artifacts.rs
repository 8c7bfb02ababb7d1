//! Artifacts' bytes, on their way in and out. Short text goes in the event, and all else beside the log.

use osmos_kernel::{Content, Seen, Transaction, Upload};
use osmos_model::{
    Code, Digest, Draft, Kind, Refusal,
    api::Cost,
    artifact::{ArtifactQuery, Artifacts, UploadQuery},
    limits,
    text::grouped,
};
use serde_json::json;

use crate::{Caller, Posted, unavailable};

impl Caller {
    pub fn artifacts(&self) -> Result<Artifacts, Refusal> {
        Ok(self.space.kernel().reader(&self.credential)?.artifacts())
    }

    pub async fn artifact(&self, name: &str, query: &ArtifactQuery) -> Result<Vec<u8>, Refusal> {
        let log = &self.space.log;
        match self
            .space
            .read(|kernel, history| kernel.reader(&self.credential)?.artifact(history, name, query))
            .await?
        {
            Content::Text(text) => Ok(text.into_bytes()),
            Content::Blob(hash) => {
                let hint = "restore `blobs` in the data folder from a backup, or submit it again";
                let lost =
                    || Refusal::new(Code::Unavailable, "this version's file is missing or damaged", hint);
                log.store.blob(&log.space, hash).await.map_err(unavailable)?.ok_or_else(lost)
            }
        }
    }

    pub async fn upload(&self, name: &str, query: UploadQuery, bytes: Vec<u8>) -> Result<Posted, Refusal> {
        if bytes.len() > limits::ARTIFACT_BYTES {
            let hint = format!("send at most {} bytes", grouped(limits::ARTIFACT_BYTES as u64));
            return Err(Refusal::new(Code::TooLarge, "the artifact is too large", hint));
        }
        let text = str::from_utf8(&bytes)
            .ok()
            .filter(|text| text.len() <= limits::INLINE_BYTES && !text.contains('\0'));
        let body = json!({"artifact": name, "task": query.task, "lease": query.lease, "text": text});
        let mut draft =
            Draft { room: query.room, key: query.key, ..Draft::new(Kind::ArtifactSubmitted, body) };
        draft.drop_nulls();
        let upload = text.is_none().then(|| Upload { hash: Digest::of(&bytes), bytes: bytes.len() as u64 });

        let credential = self.credential.clone();
        let before = self.space.kernel();
        let submit =
            move |tx: &mut Transaction<'_>| osmos_kernel::upload(tx, &credential, draft.clone(), upload);
        if let Some(Upload { hash, .. }) = upload {
            // The file must be durable before its event is, and a refusal must leave none behind.
            let log = &self.space.log;
            let now = self.space.now();
            self.space.read(|kernel, history| kernel.rehearse(now, history, &submit)).await?;
            log.store.save_blob(&log.space, hash, bytes).await.map_err(unavailable)?;
        }
        let posted = self.space.write(submit).await?;
        let reader = before.reader(&self.credential)?;
        let events = posted.events.iter().filter_map(|own| reader.see(own)).map(Seen::into_event).collect();
        Ok(Posted { events, replayed: posted.replayed, cost: Cost::default() })
    }
}
