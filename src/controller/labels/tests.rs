//! The labellers together, against a stub of the API server.

use std::sync::Mutex;

use hyper::Method;
use serde_json::{Value, json};

use super::*;
use crate::api::names;
use crate::client::stub::{self, Answer, Call};
use crate::snapshot::{Kind, ObjectSummary};

/// A lock that is named after the pod that holds it.
fn lease(namespace: &str, pod: &str) -> Value {
    json!({"metadata": {"namespace": namespace, "name": pod}, "spec": {"holderIdentity": pod}})
}

/// Leads for one second, with one pod for each namespace and name. Returns the paths that were read and patched.
async fn requests(
    pods: &[(&str, String)],
    answer: impl Fn(&Call) -> Answer + Send + Sync + 'static,
) -> (Vec<String>, Vec<String>) {
    let snapshot = SharedCluster::default();
    for (namespace, name) in pods {
        let owner = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": name, "controller": true});
        let pod = json!({"metadata": {
            "namespace": namespace, "name": name, "ownerReferences": [owner],
            "annotations": {names::LEADER_LOCK: format!("lease/{name}")},
        }});
        snapshot.update(|cluster| cluster.apply(ObjectSummary::read(Kind::Pod, &pod.to_string()).unwrap(), None));
    }
    let seen = Arc::new(Mutex::new((Vec::new(), Vec::new())));
    let noted = seen.clone();
    let client = stub::client(move |call| {
        let (reads, patches) = &mut *noted.lock().unwrap();
        let path = call.url.split('?').next().unwrap().to_owned();
        if call.method == Method::GET {
            reads.push(path)
        } else {
            patches.push(path)
        }
        answer(&call)
    });
    let (_sender, policy) = watch::channel(Arc::default());
    tokio::time::timeout(Duration::from_secs(1), lead(&client, &snapshot, &policy)).await.unwrap_err();
    seen.lock().unwrap().clone()
}

fn serving(leases: Vec<Value>) -> impl Fn(&Call) -> Answer {
    move |call| match call.method {
        Method::GET if call.url.contains("watch=true") => Answer::Events(vec![], 20),
        Method::GET => stub::list(leases.clone()),
        _ if call.url.contains("/stuck/") => Answer::Silence,
        _ => Answer::Object(json!({"metadata": {}})),
    }
}

#[tokio::test(start_paused = true)]
async fn locks_share_one_watch_and_a_namespace_whose_writes_hang_delays_no_other() {
    let pods = Vec::from_iter(["stuck", "well"].into_iter().flat_map(|ns| (0..50).map(move |n| (ns, format!("p{n}")))));
    let leases = pods.iter().map(|(namespace, pod)| lease(namespace, pod)).collect();
    let (reads, patches) = requests(&pods, serving(leases)).await;
    assert_eq!(reads, ["/apis/coordination.k8s.io/v1/leases"; 2]);
    let count = |namespace| patches.iter().filter(|path| path.contains(namespace)).count();
    assert_eq!((count("/stuck/"), count("/well/")), (2, 50));
}

#[tokio::test(start_paused = true)]
async fn a_lease_that_cannot_be_parsed_spoils_no_other() {
    let mut odd = lease("a", "odd");
    odd["spec"]["renewTime"] = "9999-12-31T23:59:59.000000Z".into();
    let pods = [("a", "odd".into()), ("a", "plain".into())];
    let (_, patches) = requests(&pods, serving(vec![odd, lease("a", "plain")])).await;
    assert_eq!(patches, ["/api/v1/namespaces/a/pods/plain"]);
}

#[tokio::test(start_paused = true)]
async fn a_lock_is_read_alone_if_only_its_namespace_is_allowed() {
    let serve = serving(vec![lease("open", "p")]);
    let answer = move |call: &Call| if call.url.contains("/open/") { serve(call) } else { Answer::Refusal(403) };
    let (_, patches) = requests(&[("closed", "p".into()), ("open", "p".into())], answer).await;
    assert_eq!(patches, ["/api/v1/namespaces/open/pods/p"]);
}
