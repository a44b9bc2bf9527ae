//! A watch against a scripted API server.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::*;
use crate::client::stub::{self, Answer};

const FOR_EVER: u64 = 100_000;

fn list() -> Answer {
    stub::list([])
}

fn quiet() -> Answer {
    Answer::Events(vec![], WATCH_SECONDS.into())
}

/// The requests and the changes of health, each after the second at which it came, until the script runs out.
async fn story(script: impl IntoIterator<Item = Answer>) -> String {
    let (script, start) = (Mutex::new(VecDeque::from_iter(script)), Instant::now());
    let (lines, over) = (Arc::new(Mutex::new(Vec::new())), Arc::new(tokio::sync::Notify::new()));
    let tell = {
        let lines = lines.clone();
        move |what: &str| lines.lock().unwrap().push(format!("{} {what}", start.elapsed().as_secs()))
    };
    let (tell_request, end) = (tell.clone(), over.clone());
    let client = stub::client(move |call| {
        let Some(answer) = script.lock().unwrap().pop_front() else {
            end.notify_one();
            return Answer::Silence;
        };
        match call.url.split_once("resourceVersion=") {
            Some((_, version)) => {
                assert!(call.url.contains("timeoutSeconds=20"), "{}", call.url);
                tell_request(&format!("watch@{version}"));
            }
            None => tell_request(if call.url.contains("continue=next") { "page" } else { "list" }),
        }
        answer
    });
    let source = Source::of(&client, Kind::Pod);
    let watch = source.watch(|news| match news {
        News::Event(_) => {}
        News::Current => tell("CURRENT"),
        News::Failed(Failure::Request(error)) => tell(&describe(&error)),
        News::Failed(other) => tell(&format!("{other:?}")),
    });
    tokio::select! {
        () = watch => {}
        () = over.notified() => {}
    }
    lines.lock().unwrap().join(", ")
}

#[tokio::test(start_paused = true)]
async fn a_quiet_watch_is_renewed_from_where_it_got_to_and_never_listed_again() {
    let object = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"resourceVersion": "7"}});
    let bookmark = Answer::Events(vec![json!({"type": "BOOKMARK", "object": object})], 20);
    let told = story([list(), quiet(), bookmark, quiet(), quiet()]).await;
    assert_eq!(told, "0 list, 0 watch@1, 0 CURRENT, 20 watch@1, 40 watch@7, 60 watch@7");
}

#[tokio::test(start_paused = true)]
async fn a_silent_watch_fails_and_is_current_again_only_after_a_list() {
    let told = story([list(), Answer::Events(vec![], FOR_EVER), quiet(), list(), quiet()]).await;
    assert_eq!(told, "0 list, 0 watch@1, 0 CURRENT, 30 Silence, 30 watch@0, 30 list, 30 watch@1, 31 CURRENT");
}

#[tokio::test(start_paused = true)]
async fn silence_in_a_list_or_at_the_start_of_a_watch_fails() {
    let first_page = Answer::Object(json!({"metadata": {"continue": "next"}, "items": []}));
    let told = story([first_page, Answer::Silence, Answer::Silence, quiet(), list(), Answer::Silence]).await;
    assert_eq!(told, "0 list, 0 page, 30 Silence, 30 watch@0, 40 Silence, 40 watch@0, 40 list, 40 watch@1, 50 Silence");
}

#[tokio::test(start_paused = true)]
async fn a_forbidden_watch_is_not_current_and_lists_again_only_once_it_is_allowed() {
    let told = story([list(), Answer::Refusal(403), Answer::Refusal(403), quiet(), list(), quiet()]).await;
    assert_eq!(told, "0 list, 0 watch@1, 0 403, 0 watch@0, 0 403, 0 watch@0, 0 list, 0 watch@1, 1 CURRENT");
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_has_expired_or_ends_at_once_fails() {
    let expired = Answer::Events(vec![json!({"type": "ERROR", "object": stub::status(410)})], 0);
    let told = story([list(), quiet(), expired]).await;
    assert_eq!(told, "0 list, 0 watch@1, 0 CURRENT, 20 watch@1, 20 410");
    let told = story([list(), quiet(), Answer::Events(vec![], 0)]).await;
    assert_eq!(told, "0 list, 0 watch@1, 0 CURRENT, 20 watch@1, 20 CutShort");
}

#[tokio::test(start_paused = true)]
async fn watches_that_are_accepted_and_fail_at_once_do_not_flap() {
    let error = Answer::Events(vec![json!({"type": "ERROR", "object": stub::status(500)})], 0);
    let told = story([Answer::Refusal(500), list(), error, list(), Answer::Events(vec![], 0)]).await;
    assert_eq!(told, "0 list, 0 500, 0 list, 0 watch@1, 0 500, 0 list, 0 watch@1, 0 CutShort");
}

#[tokio::test(start_paused = true)]
async fn after_a_long_outage_a_kind_with_no_events_is_current_within_three_seconds() {
    let told = story((0..10).map(|_| Answer::Refusal(500)).chain([list(), quiet()])).await;
    assert!(told.ends_with("11 list, 11 500, 13 list, 13 watch@1, 14 CURRENT"), "{told}");
}
