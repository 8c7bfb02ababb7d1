//! What the operator says, and doesn't do, when something is wrong.

use serde_json::json;

use crate::{
    cluster::{Kind, eventually, output, text},
    site::{FILE, Site},
};

#[tokio::test]
#[ignore = "needs the cluster that .ci/kubernetes starts"]
async fn a_bad_team_file_shows_the_mediums_own_words_and_changes_nothing() {
    let site = Site::with_night().await;
    let (head, files) = (site.head().await, site.here.get(Kind::ConfigMap, "night-files").await);
    // Only the medium compiles a schema.
    for mistake in ["agents.bo.comand = ['true']", "types.deploy.schema = { type = 'objet' }"] {
        let file = format!("{FILE}{mistake}");
        let refusal = site.admin().set_team(file.clone()).await.unwrap_err();
        site.here.team("night", json!({"teamFile": file}));
        for r#type in ["Synced", "Ready"] {
            let condition = site.here.condition("night", r#type, "InvalidTeamFile").await;
            assert_eq!(
                [text(&condition["status"]), text(&condition["message"])],
                ["False", &refusal.to_string()]
            );
        }
    }
    site.two_passes().await;
    let writes = site.writes();
    site.two_passes().await;
    assert_eq!((site.head().await, site.writes()), (head, writes), "a fault is reported once");
    assert_eq!(site.here.get(Kind::ConfigMap, "night-files").await, files);

    site.here.team("night", json!({"teamFile": FILE}));
    assert_eq!(site.here.synced("night").await["observedGeneration"], 4);
}

#[tokio::test]
#[ignore = "needs the cluster that .ci/kubernetes starts"]
async fn a_mistake_in_the_spec_is_named_by_kubernetes_or_by_a_condition() {
    let site = Site::start().await;
    for (field, value, expected) in [
        ("deletionPolicy", json!("delete"), r#"supported values: "Retain", "Delete""#),
        ("defaults", json!({"imag": "osmos"}), r#"unknown field "spec.defaults.imag""#),
    ] {
        let spec = json!({"teamFile": FILE, field: value});
        let team = json!({"apiVersion": "osmos.internal/v1", "kind": "Team", "metadata": {"name": "a"}, "spec": spec});
        let refusal = site.here.apply(&team).unwrap_err();
        assert!(refusal.contains(expected), "{refusal}");
    }
    for (field, value, reason, expected) in [
        ("agents", json!({"anna": {}}), "InvalidSpec", r#"did you mean "ana"?"#),
        ("files", json!({"bin/ana.sh": ""}), "KubernetesRefused", "bin/ana.sh"),
        (
            "defaults",
            json!({"resources": {"limits": {"cpu": "lots"}}}),
            "KubernetesRefused",
            "quantities must",
        ),
    ] {
        site.here.team("night", json!({"teamFile": FILE, field: value}));
        let condition = site.here.condition("night", "Synced", reason).await;
        assert!(text(&condition["message"]).contains(expected), "{condition}");
    }
}

#[tokio::test]
#[ignore = "needs the cluster that .ci/kubernetes starts"]
async fn the_objects_of_a_person_or_of_another_team_are_never_taken_over() {
    let site = Site::start().await;
    site.here.kubectl(&["create", "secret", "generic", "night-ana", "--from-literal=mine=1"]).unwrap();
    site.here.team("night-shift", json!({"teamFile": "agents.lead = {}"}));
    site.here.synced("night-shift").await;
    let others = site.here.all(Kind::Secret, 2).await;

    site.here.team("night", json!({"teamFile": "agents = { ana = {}, shift-lead = {}, zoe = {} }"}));
    let taken = site.here.condition("night", "Synced", "NameTaken").await;
    assert!(text(&taken["message"]).contains("a Secret called night-ana"), "{taken}");
    assert_eq!(site.here.all(Kind::Secret, 3).await[..2], others);
    assert_eq!(site.bearer(&site.here.token("night-zoe").await).await.unwrap(), "zoe");

    site.here.delete(Kind::Secret, "night-ana").await;
    site.here.delete(Kind::Team, "night-shift").await;
    site.here.synced("night").await;
}

#[tokio::test]
#[ignore = "needs the cluster that .ci/kubernetes starts"]
async fn a_space_that_was_made_by_hand_is_taken_over_only_once_it_is_archived() {
    let site = Site::start().await;
    site.admin().set_team("agents.mine = {}".to_owned()).await.unwrap();
    let head = site.head().await;

    site.here.team("night", json!({"teamFile": "agents.ana = {}", "deletionPolicy": "Delete"}));
    site.here.condition("night", "Synced", "NameTaken").await;
    site.here.delete(Kind::Team, "night").await;
    site.here.gone(Kind::Team, "night").await;
    assert_eq!(site.head().await, head);

    site.admin().archive(true).await.unwrap();
    site.here.team("night", json!({"teamFile": "agents.ana = {}"}));
    site.here.synced("night").await;
}

#[tokio::test]
#[ignore = "needs the cluster that .ci/kubernetes starts"]
async fn a_quota_is_reported_and_costs_the_log_no_token_at_each_try() {
    let site = Site::start().await;
    site.here.kubectl(&["create", "quota", "few", "--hard=secrets=1,pods=0"]).unwrap();
    site.here
        .kubectl(&["wait", "quota/few", "--for=jsonpath={.status.used.secrets}=0", "--timeout=2m"])
        .unwrap();
    site.here.team("night", json!({"teamFile": FILE}));
    let refused = site.here.condition("night", "Synced", "KubernetesRefused").await;
    assert!(text(&refused["message"]).contains("exceeded quota: few"), "{refused}");
    let head = site.head().await;
    site.two_passes().await;
    assert_eq!(site.head().await, head);

    site.here.kubectl(&["patch", "quota/few", "--patch", r#"{"spec": {"hard": {"secrets": "9"}}}"#]).unwrap();
    eventually(async || {
        let waiting = site.here.condition("night", "Ready", "AgentsUnavailable").await;
        text(&waiting["message"]).contains("limited: pods=0").then_some(()).ok_or(waiting.to_string())
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the cluster that .ci/kubernetes starts"]
async fn an_outage_or_a_wrong_admins_token_is_reported_and_costs_no_agent_its_token() {
    let mut site = Site::with_night().await;
    let (head, secrets) = (site.head().await, site.here.all(Kind::Secret, 3).await);
    site.medium = None;
    site.here.condition("night", "Ready", "MediumUnavailable").await;
    site.start_medium().await;
    site.here.synced("night").await;

    site.operator = None;
    let mut command = site.operator_command().await;
    let mistaken = site.spawn("operator", command.env("OSMOS_ADMIN_TOKEN", "an-older-admin-token"));
    site.here.condition("night", "Ready", "MediumRefused").await;
    drop(mistaken);
    site.start_operator().await;
    site.here.synced("night").await;
    assert_eq!((site.head().await, site.here.all(Kind::Secret, 3).await), (head, secrets));
}

#[tokio::test]
#[ignore = "needs the cluster that .ci/kubernetes starts"]
async fn the_operator_stops_cleanly_and_refuses_to_start_when_it_cannot_work() {
    let mut site = Site::with_night().await;
    let mut operator = site.operator.take().unwrap();
    let pid = rustix::process::Pid::from_child(&operator.0);
    rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
    assert!(operator.0.wait().unwrap().success());

    let refusal = output(site.operator_command().await.env_remove("OSMOS_ADMIN_TOKEN")).unwrap_err();
    assert!(refusal.contains("OSMOS_ADMIN_TOKEN is not set"), "{refusal}");
    site.home
        .kubectl(&["delete", "clusterrolebinding", &format!("osmos-operator.{}", site.home.name)])
        .unwrap();
    let refusal = output(&mut site.operator_command().await).unwrap_err();
    assert!(refusal.contains("can't list the Teams") && refusal.contains("forbidden"), "{refusal}");
}
