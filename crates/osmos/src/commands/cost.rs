use clap::value_parser;
use osmos_lab::cost::{CACHED_SHARE, Cost, Shape, Talk};
use osmos_model::{api::word, limits, team::Price, text::grouped};
use serde_json::{Map, json};

use crate::{
    failure::{Failure, Result},
    output::{Output, table},
};

/// The most tokens that `--measure` has a team read.
const MEASURED: u64 = 50_000_000;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Agents, without a star's hub
    #[arg(long, short = 'n', default_value_t = 5, value_parser = value_parser!(u64).range(2..=10_000))]
    agents: u64,
    /// Rounds, in each of which every agent reads and then writes
    #[arg(long, short = 't', default_value_t = 6, value_parser = value_parser!(u64).range(1..=1_000))]
    rounds: u64,
    /// Tokens in a message
    #[arg(long, short = 'm', default_value_t = 300, value_parser = value_parser!(u64).range(1..=100_000))]
    message: u64,
    /// Tokens in the digest that a star's hub writes in each round
    #[arg(long, default_value_t = 150, value_parser = value_parser!(u64).range(1..=100_000))]
    digest: u64,
    /// Tokens in the task that it gives each agent in each round
    #[arg(long, default_value_t = 200, value_parser = value_parser!(u64).range(1..=100_000))]
    task: u64,
    /// Tokens that a model's context holds
    #[arg(long, default_value_t = 8_192)]
    context: u64,
    /// Money for a million tokens read
    #[arg(long, value_name = "PRICE", requires = "output_price")]
    input_price: Option<f64>,
    /// Money for a million tokens generated
    #[arg(long, value_name = "PRICE", requires = "input_price")]
    output_price: Option<f64>,
    /// What a cached token costs, as a share of one that is not
    #[arg(long, value_name = "SHARE", default_value_t = CACHED_SHARE)]
    cached_share: f64,
    /// Also run each team on the kernel, and count the bodies that it reads
    #[arg(long)]
    measure: bool,
}

pub(crate) async fn run(args: Args, out: Output) -> Result {
    let Args { agents, rounds, message, digest, task, context, cached_share, measure, .. } = args;
    let talk = Talk { agents, rounds, message, digest, task };
    let price = args.input_price.zip(args.output_price).map(|(input, output)| Price {
        input,
        output,
        ..Price::default()
    });
    if price.is_some_and(|price| !price.is_valid()) || !(0.0..=1.0).contains(&cached_share) {
        return Err(Failure::invalid(
            "a price or a share is out of range",
            "use prices of 0 or more, and a share from 0 to 1",
        ));
    }
    let mut costs = [Shape::Mesh, Shape::Star, Shape::Chain]
        .map(|shape| (shape, talk.cost(shape, context, price, cached_share)));
    if measure && (agents > limits::LAB_AGENTS as u64 || costs.iter().any(|(_, cost)| cost.read > MEASURED)) {
        return Err(Failure::invalid("this team is too large to run", "leave out --measure"));
    }
    for (shape, cost) in costs.iter_mut().filter(|_| measure) {
        cost.measured = Some(talk.measure(*shape).await?);
    }
    let row = |(shape, cost): &(Shape, Cost)| {
        let [plain, cached] = [cost.cost, cost.cost_with_caching]
            .map(|money| money.map_or("-".into(), |money| format!("{money:.4}")));
        let overflow = cost.overflows_at.map_or("never".into(), |round| format!("round {round}"));
        [
            word(shape),
            grouped(cost.generated),
            grouped(cost.read),
            grouped(cost.cached),
            overflow,
            plain,
            cached,
            cost.measured.map_or("-".into(), grouped),
        ]
    };
    let all: Map<_, _> = costs.iter().map(|(shape, cost)| (word(shape), json!(cost))).collect();
    out.print(&all, || {
        table(
            ["SHAPE", "GENERATED", "READ", "CACHEABLE", "OVERFLOWS", "COST", "WITH CACHING", "MEASURED"],
            costs.iter().map(row),
        )
    })
}
