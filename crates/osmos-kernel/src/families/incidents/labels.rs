//! What an alert's labels say: where it is from, what it is about, and which other alerts it belongs with.

use std::collections::BTreeMap;

use osmos_model::{AgentName, Digest, Resource, incident::Alert};
use serde_json::{Value, json};

use super::Prints;
use crate::core::Rules;

/// Alerts that differ in a label such as `env`, `k8s_cluster` or `cluster_name` never share an incident, so that no runbook acts on both.
const ENVIRONMENT: [&str; 4] = ["env", "environment", "stage", "cluster"];
/// Where nothing says how alerts are grouped, these keep them apart too.
const TENANCY: [&str; 4] = ["namespace", "tenant", "region", "datacenter"];

/// Prometheus puts these on an alert to name the target that it scraped.
const OF_TARGET: [&str; 2] = ["instance", "service"];
/// Parts of the names of jobs whose targets report on things other than themselves.
const SHARED_EXPORTERS: [&str; 6] =
    ["kube-state-metrics", "pushgateway", "cloudwatch", "stackdriver", "yace", "federate"];
/// Parts of the names of services that only gather metrics.
const EXPORTER_SERVICES: [&str; 3] = ["exporter", "kubelet", "cadvisor"];
/// Labels that only such a target gives.
const OF_SHARED_EXPORTERS: [&str; 9] = [
    "deployment",
    "statefulset",
    "daemonset",
    "job_name",
    "cronjob",
    "persistentvolumeclaim",
    "exported_job",
    "exported_instance",
    "exported_namespace",
];
/// Parts of the names of jobs whose targets report on their own hosts.
const HOST_EXPORTERS: [&str; 3] = ["node", "host", "windows"];

pub(super) struct Labels<'a> {
    labels: &'a BTreeMap<String, String>,
    group_key: Option<&'a str>,
    rules: &'a Rules,
}

impl<'a> Labels<'a> {
    pub(super) fn of(alert: &'a Alert, rules: &'a Rules) -> Self {
        // The team's own `group_by` comes before its sender's grouping.
        let group_key = alert.group_key.as_deref().filter(|_| rules.team.incidents.group_by.is_empty());
        Self { labels: &alert.labels, group_key, rules }
    }

    pub(super) fn prints(&self, sender: &AgentName, secret: &Digest) -> Prints {
        let hash = |value: &Value| secret.keyed(&[b"alert", value.to_string().as_bytes()]);
        let scope = self.scope();
        let fold = if scope.is_empty() { self.group() } else { json!([self.group(), scope]) };
        Prints {
            alert: hash(&json!([sender, self.labels])),
            fold: hash(&fold),
            scope: (!scope.is_empty()).then(|| hash(&json!(scope))),
        }
    }

    /// The resources that it is about. An alert is never refused for a name, so an unknown one stays as it came.
    pub(super) fn resources(&self) -> Vec<Resource> {
        self.resources_without(if self.is_from_shared_exporter() { &OF_TARGET } else { &[] })
    }

    /// Those by which it joins the incident of another alert. An address that two alerts share may only be
    /// that of their exporter, and a sender that groups its alerts has the last word.
    pub(super) fn shared_resources(&self) -> Vec<Resource> {
        let is_of_host = self.job().is_none_or(|job| HOST_EXPORTERS.iter().any(|part| job.contains(part)));
        match self.group_key {
            Some(_) => Vec::new(),
            None if is_of_host || self.is_from_shared_exporter() => self.resources(),
            None => self.resources_without(&["instance"]),
        }
    }

    /// An alert with none of the labels that it is grouped by is folded with nothing but its repeats.
    fn group(&self) -> Value {
        let by = &self.rules.team.incidents.group_by;
        let values: Vec<_> = match (self.group_key, by.is_empty()) {
            (Some(key), _) => return key.into(),
            (None, true) => vec![self.labels.get("alertname")],
            (None, false) => by.iter().map(|name| self.labels.get(name)).collect(),
        };
        if values.iter().any(Option::is_some) { json!(values) } else { json!(self.labels) }
    }

    fn scope(&self) -> BTreeMap<&str, &str> {
        let is_grouped = self.group_key.is_some() || !self.rules.team.incidents.group_by.is_empty();
        let is_scope = |name: &str| {
            let name = name.to_ascii_lowercase();
            let subject =
                name.rsplit(['_', '.']).find(|word| !["name", "id"].contains(word)).unwrap_or_default();
            ENVIRONMENT.contains(&subject) || (!is_grouped && TENANCY.contains(&subject))
        };
        self.labels
            .iter()
            .map(|(name, value)| (&**name, &**value))
            .filter(|(name, _)| is_scope(name))
            .collect()
    }

    fn job(&self) -> Option<String> {
        self.labels.get("job").map(|job| job.to_lowercase().replace('_', "-"))
    }

    fn is_from_shared_exporter(&self) -> bool {
        self.job().is_some_and(|job| SHARED_EXPORTERS.iter().any(|part| job.contains(part)))
            || OF_SHARED_EXPORTERS.iter().any(|label| self.labels.contains_key(*label))
    }

    fn resources_without(&self, skipped: &[&str]) -> Vec<Resource> {
        let resource = |(label, kind): (&String, &Resource)| {
            let value = self.labels.get(label).filter(|value| !value.trim().is_empty())?;
            let named: Resource = format!("{kind}/{}", host_in(value.trim())).parse().ok()?;
            let is_exporter = label == "service" && EXPORTER_SERVICES.iter().any(|part| value.contains(part));
            // A label such as `*` would make this alert the kin of every other.
            let is_one_thing = !is_exporter && !named.folded().is_glob();
            is_one_thing.then(|| self.rules.resolve(&named).unwrap_or(named))
        };
        let kinds = self.rules.team.incidents.labels.iter();
        kinds.filter(|(label, _)| !skipped.contains(&label.as_str())).filter_map(resource).collect()
    }
}

/// Prometheus writes an instance as `host:port`, and for a probe as a URL.
fn host_in(value: &str) -> &str {
    let address = value.split_once("://").map_or(value, |(_, rest)| rest.split('/').next().unwrap_or(rest));
    match address.rsplit_once(':') {
        Some((host, port)) if port.parse::<u16>().is_ok() && (!host.contains(':') || host.ends_with(']')) => {
            host.trim_matches(['[', ']'])
        }
        _ => address,
    }
}
