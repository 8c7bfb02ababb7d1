//! Keeps a Team's objects as their manifests say, and writes only when one is not.
//!
//! The API server fills in defaults and respells values, so a stored object never equals its manifest. Each
//! so carries a *seal*: a hash of its manifest and of what the server made of that. A change to either breaks
//! it. The object is then replaced whole, which also undoes an edit that only added something.

use std::collections::BTreeMap;

use kube::{
    Api, Resource, ResourceExt,
    api::{ApiResource, DeleteParams, DynamicObject, ListParams, PostParams, Preconditions},
};
use osmos_model::Digest;
use serde_json::{Value, json};

use crate::{
    Team,
    fault::{Fault, Reason},
    journal::Journal,
    manifests::Manifest,
    names,
};

const SEAL: &str = "osmos.internal/seal";

/// A Team's objects of one kind. They are read from the server, since a stale cache would cost a token.
pub(crate) struct Children<'a> {
    api: Api<DynamicObject>,
    kind: ApiResource,
    team: &'a Team,
    journal: &'a Journal,
    listed: BTreeMap<String, DynamicObject>,
}

/// A name that is the Team's to use.
pub(crate) struct Slot<'a> {
    children: &'a Children<'a>,
    name: &'a str,
    pub(crate) live: Option<DynamicObject>,
}

impl<'a> Children<'a> {
    pub(crate) async fn list<K: Resource<DynamicType = ()>>(
        cluster: &kube::Client,
        team: &'a Team,
        journal: &'a Journal,
    ) -> Result<Self, Fault> {
        let kind = ApiResource::erase::<K>(&());
        let api = Api::namespaced_with(cluster.clone(), &team.namespace().unwrap_or_default(), &kind);
        let listed = api.list(&ListParams::default().labels(&names::selector(team))).await?.into_iter();
        let listed = listed.map(|object: DynamicObject| (object.name_any(), object)).collect();
        Ok(Self { api, kind, team, journal, listed })
    }

    /// Deletes what the Team made and no longer needs. A copy that merely has its label stays.
    pub(crate) async fn prune(&self, needed: impl Iterator<Item = String>) -> Result<(), Fault> {
        let mut spare: BTreeMap<_, _> = self.listed.iter().collect();
        for name in needed {
            spare.remove(&name);
        }
        for object in spare.into_values().filter(|object| self.is_controlled(object) == Some(true)) {
            self.delete(object).await?;
        }
        Ok(())
    }

    pub(crate) async fn slot(&'a self, name: &'a str) -> Result<Slot<'a>, Fault> {
        let mut live = match self.listed.get(name) {
            Some(object) => Some(object.clone()),
            None => self.api.get_opt(name).await?,
        };
        // A restore from a backup may drop an object's owner, and leaves its label.
        let is_labelled = self.listed.contains_key(name);
        if live.as_ref().is_some_and(|live| !self.is_controlled(live).unwrap_or(is_labelled)) {
            return Err(Fault::new(
                Reason::NameTaken,
                format!("there is a {} called {name} that is not this Team's", self.kind.kind),
                "delete it, or rename the Team or the agent",
            ));
        }
        if let Some(frozen) = live.take_if(|live| live.data["immutable"] == true) {
            self.delete(&frozen).await?;
        }
        Ok(Slot { children: self, name, live })
    }

    /// Whether its controller is a Team of this name, if it has one.
    fn is_controlled(&self, object: &DynamicObject) -> Option<bool> {
        let owner = object.owner_references().iter().find(|owner| owner.controller == Some(true))?;
        let is_team = owner.api_version == Team::api_version(&()) && owner.kind == Team::kind(&());
        Some(is_team && owner.name == self.team.name_any())
    }

    async fn delete(&self, object: &DynamicObject) -> Result<(), Fault> {
        if object.metadata.deletion_timestamp.is_none() {
            let same = Preconditions { uid: object.uid(), resource_version: None };
            self.api.delete(&object.name_any(), &DeleteParams::background().preconditions(same)).await?;
            self.note("Deleted", &object.name_any()).await;
        }
        Ok(())
    }

    async fn note(&self, deed: &str, name: &str) {
        self.journal.note(deed, format!("{} the {} {name}", deed.to_lowercase(), self.kind.kind)).await;
    }
}

impl Slot<'_> {
    /// Returns the object as it now is.
    pub(crate) async fn fill(&self, manifest: &Manifest) -> Result<DynamicObject, Fault> {
        let mut object = self.object(manifest);
        let is_right = |live: &&DynamicObject| {
            live.metadata == object.metadata && live.annotations().get(SEAL) == Some(&seal(manifest, live))
        };
        if let Some(live) = self.live.as_ref().filter(is_right) {
            return Ok(live.clone());
        }
        object.annotations_mut().insert(SEAL.into(), seal(manifest, &self.rehearse(manifest).await?));
        let stored = self.write(&object, &PostParams::default()).await?;
        self.children.note(if self.live.is_some() { "Updated" } else { "Created" }, self.name).await;
        Ok(stored)
    }

    /// What the server would store, or why it wouldn't.
    pub(crate) async fn rehearse(&self, manifest: &Manifest) -> Result<DynamicObject, Fault> {
        self.write(&self.object(manifest), &PostParams { dry_run: true, ..PostParams::default() }).await
    }

    /// Others' labels and annotations stay. So does the version, so that a write never undoes one it hasn't seen.
    fn object(&self, manifest: &Manifest) -> DynamicObject {
        let mut object = DynamicObject::new(self.name, &self.children.kind).data(manifest.content.clone());
        if let Some(live) = &self.live {
            object.metadata = live.metadata.clone();
        }
        object.labels_mut().extend(manifest.labels.clone());
        let owners = object.owner_references_mut();
        owners.retain(|owner| owner.controller != Some(true));
        owners.extend(self.children.team.controller_owner_ref(&()));
        object
    }

    async fn write(&self, object: &DynamicObject, params: &PostParams) -> Result<DynamicObject, Fault> {
        let api = &self.children.api;
        Ok(match self.live {
            Some(_) => api.replace(self.name, params, object).await?,
            None => api.create(params, object).await?,
        })
    }
}

fn seal(manifest: &Manifest, stored: &DynamicObject) -> String {
    let fields = stored.data.as_object().into_iter().flatten();
    let content: BTreeMap<&String, &Value> = fields.filter(|(key, _)| *key != "status").collect();
    Digest::of(json!([manifest.content, content]).to_string().as_bytes()).to_string()
}
