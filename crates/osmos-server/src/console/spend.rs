//! Tokens and money: sums, budgets, and a chart over time.

use maud::{Markup, html};
use osmos_model::{
    Refusal, Seq,
    spend::{Spend, money},
    text::grouped,
};
use osmos_node::{Budget, Expense};

use super::{
    paging::{self, Paged},
    parts::{named, time},
    visit::Visit,
};

/// The reports of usage that one chart is drawn from, and its bars.
const REPORTS: usize = 2_000;
const BARS: usize = 48;
const HEIGHT: f64 = 120.0;

pub(super) fn sum(parts: impl IntoIterator<Item = Spend>) -> Spend {
    let mut sum = Spend::default();
    for part in parts {
        sum.add(part);
    }
    sum
}

pub(super) fn in_words(spend: Spend) -> Markup {
    html! {
        strong { (grouped(spend.tokens)) } " tokens"
        @if spend.cost > 0.0 { ", at a cost of " strong { (money(spend.cost)) } }
    }
}

pub(super) fn share_used(Budget { spent, tokens, cost, .. }: &Budget) -> f64 {
    (spent.tokens as f64 / *tokens as f64).max(cost.map_or(0.0, |cost| spent.cost / cost))
}

pub(super) async fn budget(visit: &Visit, Budget { task, spent, tokens, cost }: &Budget) -> Markup {
    let meter = |spent: f64, most: f64, label: String| {
        html! {
            label.meter {
                span { (label) }
                meter min="0" low=(0.75 * most) high=(0.9 * most) optimum="0" max=(most) value=(spent) {}
            }
        }
    };
    let task = named(visit, *task).await;
    html! {
        li {
            p.words { (task) }
            (meter(spent.tokens as f64, *tokens as f64, format!("{} of {} tokens", grouped(spent.tokens), grouped(*tokens))))
            @if let Some(cost) = cost { (meter(spent.cost, *cost, format!("{} of {} in money", money(spent.cost), money(*cost)))) }
        }
    }
}

pub(super) async fn over_time(visit: &Visit) -> Result<Markup, Refusal> {
    let title = "Spend over time";
    let listing = visit.caller.expenses(&[], (Seq(0), paging::before(visit, title)?), REPORTS).await?;
    let page = Paged::of_listing(visit, title, listing);
    Ok(page.panel(&chart(&page.items)))
}

/// `expenses` are newest first. Each bar is an equal stretch of time.
fn chart(expenses: &[Expense]) -> Markup {
    let (Some(newest), Some(oldest)) = (expenses.first(), expenses.last()) else {
        return html! { p.empty { "No spend that you may read has been reported." } };
    };
    let bar_ms = newest.time.ms_since(oldest.time) / BARS as u64 + 1;
    let mut bars = [Spend::default(); BARS];
    for expense in expenses {
        bars[((expense.time.ms_since(oldest.time) / bar_ms) as usize).min(BARS - 1)].add(expense.spend);
    }
    let tallest = bars.iter().map(|bar| bar.tokens).max().unwrap_or(0);
    let width = 100.0 / BARS as f64;
    html! {
        div.pad.chart {
            p { (in_words(sum(bars))) ", in " (grouped(expenses.len() as u64)) " reports. The tallest bar is " (grouped(tallest)) " tokens." }
            svg role="img" aria-label="Tokens over time" width="100%" height=(HEIGHT) {
                @for (index, bar) in bars.iter().enumerate().filter(|(_, bar)| bar.tokens > 0) {
                    @let height = (HEIGHT * bar.tokens as f64 / tallest as f64).max(1.0);
                    rect x=(format!("{:.2}%", index as f64 * width)) y=(HEIGHT - height) width=(format!("{:.2}%", 0.85 * width)) height=(height) {
                        title { (grouped(bar.tokens)) " tokens, at a cost of " (money(bar.cost)) }
                    }
                }
            }
            div.line.quiet { (time(oldest.time)) (time(newest.time)) }
        }
    }
}
