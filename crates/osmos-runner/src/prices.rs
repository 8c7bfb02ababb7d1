//! A cap on money holds only if what each model spends has a price.

use osmos_model::{
    Refusal,
    team::{CodingClient, Measure, Team},
};

use crate::Models;

/// Refuses a team that caps money, and has an agent whose spending the runner could not count.
pub(crate) fn check(team: &Team, models: &Models) -> Result<(), Refusal> {
    let has_breaker = team.breakers.iter().any(|breaker| breaker.on == Measure::Cost);
    if team.limits.tree_cost.is_none() && !has_breaker {
        return Ok(());
    }
    for (name, agent) in team.agents.iter().filter(|(_, agent)| agent.price.is_none()) {
        let reports_cost = matches!(agent.client, Some(CodingClient::Claude | CodingClient::Opencode));
        let is_unpriced_client = agent.reads_prompts() && !reports_cost;
        if is_unpriced_client || models.agents.contains_key(name) {
            return Err(Refusal::invalid(
                format!("the team caps money, and {name} has no `price`, so what it spends would not count"),
                "give it one, such as price = { input = 3, output = 15 }, or zeros for a model that is free",
            ));
        }
    }
    Ok(())
}
