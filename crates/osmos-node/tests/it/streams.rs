//! A stream sleeps through what its reader may not see, and wakes for all else.

use osmos_model::Seq;
use serde_json::Value;

use crate::{
    drafts::{Draft, draft},
    team::{OPEN, Team},
};

#[test]
fn a_stream_wakes_for_its_rooms_and_its_mail_however_many_like_it_wait() {
    let team = Team::with(["ana", "bo", "cy", "dee"], &format!("rooms.ops.members = ['ana', 'bo']\n{OPEN}"));
    let say = || draft("message").and("text", "the disk is full");
    // Who has a page once the post has committed. Each began to wait before it.
    let woken_by = |post: Value| -> (Seq, Vec<(&str, Seq)>) {
        let head = team.head();
        let mut streams = ["bo", "cy", "dee"].map(|agent| {
            let caller = team.caller(agent);
            (agent, Box::pin(async move { caller.follow(head, &Default::default()).await }))
        });
        team.run(async {
            for (_, stream) in &mut streams {
                assert!(futures_util::FutureExt::now_or_never(stream).is_none());
            }
        });
        let seq = team.post("ana", post);
        let mut woken = Vec::new();
        for (agent, stream) in streams {
            let page =
                team.run(async { tokio::time::timeout(std::time::Duration::from_secs(1), stream).await });
            woken.extend(page.ok().map(|page| (agent, page.unwrap().unwrap().events[0].seq)));
        }
        (seq, woken)
    };

    let (seq, woken) = woken_by(say().with("room", "ops"));
    assert_eq!(woken, [("bo", seq)]);
    let (seq, woken) = woken_by(say().to("dee"));
    assert_eq!(woken, [("dee", seq)]);
    let (seq, woken) = woken_by(say());
    assert_eq!(woken, [("bo", seq), ("cy", seq), ("dee", seq)]);
}
