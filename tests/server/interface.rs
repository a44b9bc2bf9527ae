//! The routes that earlier releases made public are still there.

#[path = "../released/lists.rs"]
mod lists;

use crate::harness::{Server, reviews};

#[test]
fn routes_are_kept() {
    let server = Server::start();
    let answers = |route: &str| match route.split_once(' ').unwrap() {
        ("POST", path) => server.connect().post(path, reviews::harmless()).status == 200,
        (_, path) => server.admin(path).status == 200,
    };
    assert!(!answers("POST /nothing") && !answers("GET /nothing"), "an unknown route passes, so a lost one would too");
    lists::assert_kept("routes", answers);
}
