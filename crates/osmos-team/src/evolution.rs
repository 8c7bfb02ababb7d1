//! Checks a team's `[evolve]` table.

use osmos_model::{limits, team::Team};

use crate::fault::{Fault, Known, fault, find};

pub(crate) fn check(team: &mut Team, known: &Known) -> Result<(), Fault> {
    let evolve = &mut team.evolve;
    let reactions = team.reactions.keys().cloned().collect();
    known.who(&mut evolve.voters, &[&"evolve", &"voters"])?;
    for name in &mut evolve.may_change {
        *name = find(name, &reactions, "reaction", &[&"evolve", &"may_change"])?.clone();
    }
    let ranges = [
        (
            "trial_tasks",
            (1..=limits::TRIAL_TASKS).contains(&evolve.trial_tasks),
            format!("use 1 to {}", limits::TRIAL_TASKS),
        ),
        (
            "trial_s",
            (1..=limits::DURATION_S).contains(&evolve.trial_s),
            "use at least 1 second and at most a year".into(),
        ),
        ("tolerance", (0.0..=1.0).contains(&evolve.tolerance), "use a share from 0 to 1".into()),
    ];
    match ranges.into_iter().find(|(_, is_in_range, _)| !is_in_range) {
        Some((key, _, hint)) => Err(fault(&[&"evolve", &key], "this is out of range", hint)),
        None => Ok(()),
    }
}
