//! A benchmark: how long a finished stage waits for the next one's release, as another watcher sees both.

use std::thread::sleep;
use std::time::{Duration, Instant};

use super::holding;
use crate::client::Client;
use crate::harness::{Namespace, Running, eventually, shared};
use crate::shop::five_components;

const UPGRADES: u32 = 5;
const COMPONENT: &str = r"{.object.metadata.labels.app\.kubernetes\.io/component}";

/// The lines of `kubectl get --watch`, each with the time at which it came.
struct Watch {
    kubectl: Running,
    events: Vec<(Instant, String)>,
}

impl Watch {
    fn start(ns: &Namespace, resource: &str, fields: &str) -> Self {
        let watch = ns.kubectl(&format!("get {resource} --watch --output-watch-events"));
        let kubectl = watch.arg(format!("-o=jsonpath={COMPONENT} {fields}{{\"\\n\"}}")).spawn();
        eventually("the watch", || !kubectl.stdout().is_empty());
        Self { kubectl, events: Vec::new() }
    }

    fn poll(&mut self) {
        let (now, text) = (Instant::now(), self.kubectl.stdout());
        let lines = text.split_inclusive('\n').skip(self.events.len());
        let whole = lines.filter_map(|line| line.strip_suffix('\n'));
        self.events.extend(whole.map(|line| (now, line.to_owned())));
    }

    fn times(&self, line: &str) -> impl Iterator<Item = Instant> {
        self.events.iter().filter(move |(_, seen)| seen == line).map(|(time, _)| *time)
    }
}

#[test]
#[ignore = "a benchmark"]
fn release_latency() {
    let Some(ns) = shared::node() else { return };
    let shop = holding(&ns, Client::Helm4, five_components());
    let mut delays = Vec::new();

    for major in 2..2 + UPGRADES {
        let version = format!("{major}.0.0");
        let pod = "{.type} {.object.spec.containers[0].env[0].value}";
        let workload = r"{.object.spec.template.spec.containers[0].env[0].value} {.object.metadata.annotations.rollguard\.dev/held}";
        let progress = "{.object.status.replicas} {.object.status.updatedReplicas} {.object.status.readyReplicas}";
        let mut watches = [
            Watch::start(&ns, "pods", pod),
            Watch::start(&ns, "deployments", &format!("{workload}|{progress}")),
            Watch::start(&ns, "statefulsets", &format!("{workload}|{progress}")),
        ];
        shop.upgrade(&version).ok();
        let last_release = format!("gateway {version} |");
        while !watches[1].events.iter().any(|(_, line)| line.starts_with(&last_release)) {
            assert!(watches[0].events.first().is_none_or(|(start, _)| start.elapsed().as_secs() < 300));
            sleep(Duration::from_millis(1));
            watches.iter_mut().for_each(Watch::poll);
        }
        shop.await_all(&version);

        let [pods, workloads @ ..] = &watches;
        for pair in shop.components.windows(2) {
            let [stage, next] = [0, 1].map(|at| pair[at]["name"].as_str().unwrap());
            let count = &pair[0]["replicas"];
            let (complete, released) =
                (format!("{stage} {version} |{count} {count} {count}"), format!("{next} {version} |"));
            let old_pod_gone = format!("{stage} DELETED {}.0.0", major - 1);
            let events = || workloads.iter().flat_map(|watch| &watch.events);
            // The counts also match before the rollout starts, so it is their last return that counts.
            let own = events().filter(|(_, line)| line.starts_with(stage));
            let counted = own.fold(None, |since, (time, line)| (*line == complete).then(|| since.unwrap_or(*time)));
            let completed = pods.times(&old_pod_gone).chain(counted).max().unwrap();
            let (released, _) = events().find(|(_, line)| line.starts_with(&released)).unwrap();
            delays.push(released.saturating_duration_since(completed));
        }
    }

    delays.sort();
    let (median, longest) = (delays[delays.len() / 2], delays[delays.len() - 1]);
    println!("{} releases: median {median:.0?}, longest {longest:.0?}\n{delays:.0?}", delays.len());
    assert!(median < Duration::from_millis(250));
}
