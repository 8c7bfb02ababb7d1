//! What every store must do.

use osmos_model::{Digest, Seq, SpaceName, Timestamp, record::Rewrite};
use osmos_store::{End, Error, Memory, PageChanges, Redaction, Sqlite, Store};

use crate::records::*;

macro_rules! contract {
    ($($case:ident),*) => {$(
        mod $case {
            #[tokio::test]
            async fn memory() {
                super::$case(&super::Memory::default()).await;
            }

            #[tokio::test]
            #[ignore = "it needs PostgreSQL"]
            async fn postgres() {
                let database = crate::database::ScratchDatabase::new();
                super::$case(&crate::postgres::join(&database).await).await;
            }

            #[tokio::test]
            async fn sqlite() {
                let folder = tempfile::tempdir().unwrap();
                super::$case(&super::Sqlite::open(folder.path()).unwrap()).await;
            }
        }
    )*};
}

contract!(
    appends_only_at_the_expected_seq,
    reads_from_either_end,
    keeps_spaces_apart,
    keeps_pages,
    keeps_blobs_apart_by_space,
    bounds_a_read,
    deletes_one_space_whole,
    redacts_bodies_and_what_was_made_of_them,
    remembers_who_has_signed_out
);

async fn appends_only_at_the_expected_seq(store: &dyn Store) {
    let (a, log) = (space("a"), chain(["one", "two", "three"]));
    assert!(matches!(store.append(&a, Seq(1), log[1..].to_vec()).await, Err(Error::Moved { .. })));
    assert_eq!(store.spaces().await.unwrap(), []);
    let (first, second) = tokio::join!(
        store.append(&a, Seq(0), log[..1].to_vec()),
        store.append(&a, Seq(0), log[..1].to_vec())
    );
    assert!(matches!(
        (first, second),
        (Ok(()), Err(Error::Moved { .. })) | (Err(Error::Moved { .. }), Ok(()))
    ));
    assert_eq!(store.find(&a, vec![key(2), key(1)]).await.unwrap(), [None, Some(Seq(1))]);
    store.append(&a, Seq(1), log[1..].to_vec()).await.unwrap();
    assert_eq!(store.read(&a, Seq(0)..Seq::MAX, End::Oldest, 10).await.unwrap(), log);
}

async fn reads_from_either_end(store: &dyn Store) {
    let (a, log) = (space("a"), chain(["x"; 9]));
    store.append(&a, Seq(0), log.clone()).await.unwrap();
    assert_eq!(store.read(&a, Seq(3)..Seq(7), End::Oldest, 2).await.unwrap(), log[2..4]);
    assert_eq!(store.read(&a, Seq(3)..Seq(7), End::Newest, 1).await.unwrap(), log[5..6]);
    assert_eq!(store.read(&a, Seq(10)..Seq::MAX, End::Oldest, 5).await.unwrap(), []);
    assert_eq!(
        store.fetch(&a, vec![Seq(5), Seq::MAX, Seq(2)]).await.unwrap(),
        [log[4].clone(), log[1].clone()]
    );
}

async fn keeps_spaces_apart(store: &dyn Store) {
    let (b, a, missing) = (space("b"), space("a"), space("missing"));
    store.append(&b, Seq(0), chain(["apple"])).await.unwrap();
    store.append(&a, Seq(0), chain(["pear", "pear"])).await.unwrap();
    put_page(store, &a, "pear").await;
    store.save_snapshot(&a, vec![1]).await.unwrap();
    store.save_snapshot(&a, vec![2]).await.unwrap();
    assert_eq!((store.snapshot(&a).await.unwrap(), store.snapshot(&b).await.unwrap()), (Some(vec![2]), None));
    for other in [&b, &missing] {
        assert_eq!(store.find(other, vec![key(2)]).await.unwrap(), [None]);
        assert!(!has_page(store, other).await);
        assert_eq!(store.read(other, Seq(2)..Seq::MAX, End::Newest, 9).await.unwrap(), []);
    }
    assert_eq!(store.spaces().await.unwrap(), [b, a]);
}

async fn keeps_pages(store: &dyn Store) {
    let a = space("a");
    store.append(&a, Seq(0), chain(["x"])).await.unwrap();
    let put = vec![(1, vec![1]), (2, vec![2]), (3, vec![3]), (1 << 62, vec![4])];
    store.change_pages(&a, PageChanges { remove: Vec::new(), put }).await.unwrap();
    let changes = PageChanges { remove: vec![0..1, 1..3], put: vec![(1, vec![5]), (3, vec![6])] };
    store.change_pages(&a, changes).await.unwrap();
    assert_eq!(
        store.pages(&a, vec![3, 2, 1, 1 << 62, 3]).await.unwrap(),
        [Some(vec![6]), None, Some(vec![5]), Some(vec![4]), Some(vec![6])]
    );
}

pub(crate) async fn put_page(store: &dyn Store, space: &SpaceName, text: &str) {
    store.change_pages(space, PageChanges { remove: Vec::new(), put: vec![(1, text.into())] }).await.unwrap();
}

async fn has_page(store: &dyn Store, space: &SpaceName) -> bool {
    store.pages(space, vec![1]).await.unwrap()[0].is_some()
}

async fn keeps_blobs_apart_by_space(store: &dyn Store) {
    let (a, b, hash) = (space("a"), space("b"), Digest::of(b"bytes"));
    for space in [&a, &b] {
        store.append(space, Seq(0), chain(["x"])).await.unwrap();
    }
    store.save_blob(&a, hash, b"bytes".to_vec()).await.unwrap();
    assert_eq!(
        [store.blob(&a, hash).await.unwrap(), store.blob(&b, hash).await.unwrap()],
        [Some(b"bytes".to_vec()), None]
    );
}

async fn bounds_a_read(store: &dyn Store) {
    let (a, large) = (space("a"), " ".repeat(1 << 20));
    store.append(&a, Seq(0), chain([large.as_str(); 6])).await.unwrap();
    assert_eq!(store.read(&a, Seq(0)..Seq::MAX, End::Oldest, 100).await.unwrap().len(), 4);
}

async fn deletes_one_space_whole(store: &dyn Store) {
    let (a, b, hash) = (space("a"), space("b"), Digest::of(b"bytes"));
    let kept = async |space| {
        (
            store.find(space, vec![key(2)]).await.unwrap(),
            has_page(store, space).await,
            store.blob(space, hash).await.unwrap().is_some(),
            store.snapshot(space).await.unwrap().is_some(),
        )
    };
    for space in [&a, &b] {
        store.append(space, Seq(0), chain(["pear", "pear"])).await.unwrap();
        store.save_blob(space, hash, b"bytes".to_vec()).await.unwrap();
        put_page(store, space, "pear").await;
        store.save_snapshot(space, vec![1]).await.unwrap();
        assert_eq!(kept(space).await, (vec![Some(Seq(2))], true, true, true));
    }
    store.delete(&b).await.unwrap();
    assert_eq!(store.spaces().await.unwrap(), std::slice::from_ref(&a));
    store.append(&b, Seq(0), chain(["apple"])).await.unwrap();
    assert_eq!(
        (kept(&a).await, kept(&b).await),
        ((vec![Some(Seq(2))], true, true, true), (vec![None], false, false, false))
    );
}

async fn redacts_bodies_and_what_was_made_of_them(store: &dyn Store) {
    let (a, mut log, hash) = (space("a"), chain(["secret", "other", "erasure"]), Digest::of(b"bytes"));
    store.append(&a, Seq(0), log[..2].to_vec()).await.unwrap();
    store.save_blob(&a, hash, b"bytes".to_vec()).await.unwrap();
    store.save_snapshot(&a, b"secret".to_vec()).await.unwrap();
    put_page(store, &a, "secret").await;

    let rewrite = Rewrite::new(Seq(1), [9; 16], &Default::default());
    let redaction = || Redaction { blobs: vec![hash], ..redaction_of(&rewrite) };
    assert!(matches!(
        store.redact(&a, Seq(1), log[2..].to_vec(), redaction()).await,
        Err(Error::Moved { .. })
    ));
    assert_eq!(store.fetch(&a, vec![Seq(1)]).await.unwrap(), log[..1]);
    store.redact(&a, Seq(2), log[2..].to_vec(), redaction()).await.unwrap();
    log[0].rewrite(rewrite);
    assert_eq!(store.read(&a, Seq(0)..Seq::MAX, End::Oldest, 9).await.unwrap(), log);
    assert_eq!(
        (has_page(store, &a).await, store.blob(&a, hash).await.unwrap(), store.snapshot(&a).await.unwrap()),
        (false, None, None)
    );
}

async fn remembers_who_has_signed_out(store: &dyn Store) {
    let [old, new, other] = [b"old", b"new", b"any"].map(|name| Digest::of(name));
    let at = Timestamp::from_millis;
    store.sign_out(old, at(10), at(1)).await.unwrap();
    assert!(store.is_signed_out(old).await.unwrap());
    store.sign_out(new, at(30), at(20)).await.unwrap();
    let mut known = Vec::new();
    for session in [old, new, other] {
        known.push(store.is_signed_out(session).await.unwrap());
    }
    assert_eq!(known, [false, true, false], "one that has lapsed anyway is forgotten");
}
