//! The wall clock jumps, and leases, rates and reservations mean what they did.

use osmos_model::Code;

use crate::{drafts::*, team::*};

const HOUR: i64 = 3_600;
const YEAR: i64 = 365 * 24 * HOUR;

fn team() -> Team {
    Team::of(["ana", "bo"]).with_unsteady_clock()
}

#[test]
fn a_clock_that_was_a_year_ahead_leaves_no_trace_even_across_a_restart() {
    for restarts_while_ahead in [false, true] {
        let mut team = team();
        team.jump(YEAR);
        if restarts_while_ahead {
            team.restart();
        }
        team.post("ana", message("hello"));
        team.jump(-YEAR);
        let hold = team.event("ana", intent(DB).and("ttl_s", 2));
        assert_eq!(hold.time, team.now());

        team.restart();
        assert_eq!(team.refusal("bo", intent(DB)).facts.until, Some(team.now().plus_s(2)));
        team.advance(3);
        assert_eq!(team.last("intent.ended").text("cause"), Some("lapsed"));
    }
}

#[test]
fn a_jump_either_way_neither_ends_nor_lengthens_a_lease() {
    for jump_s in [HOUR, -HOUR, YEAR] {
        let team = team();
        let work = team.post("oncall", task("work").and("lease_s", 60));
        let finding = team.post("bo", claim(DB, "it is slow"));
        team.post("ana", take(work));
        team.jump(jump_s);
        team.advance(59);
        assert_eq!(team.code("bo", take(work)), Code::Taken);
        assert_eq!(team.refusal("ana", intent(DB)).facts.claims[0].seq, finding);
        team.advance(2);
        team.post("bo", take(work));
    }
}

#[test]
fn a_hold_is_still_in_the_way_after_the_clock_is_set_back() {
    let team = team();
    team.post("ana", intent(DB));
    team.jump(-HOUR);
    assert_eq!(team.code("bo", intent(DB)), Code::Conflict);
}

#[test]
fn a_reservation_keeps_its_time_of_day() {
    let team = team();
    let start = team.now().plus_s(2 * HOUR as u64);
    let window = team.post("ana", intent(DB).and("start", start).for_human());
    team.post("oncall", answer(window, true));
    team.jump(-HOUR);
    team.advance(2 * HOUR as u64);
    assert_eq!(team.code("ana", begin(window)), Code::Denied);
    team.jump(HOUR);
    team.advance(31);
    assert_eq!(team.last("notice").text("kind"), Some("due"));
    team.post("ana", begin(window));
}
