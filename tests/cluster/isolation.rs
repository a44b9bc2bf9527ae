//! The harness's own promise: a cluster leaves nothing behind.

use std::fs;
use std::path::Path;

use crate::harness::{BUSYBOX_IMAGE, Setup, eventually};

/// Whether any process's command line holds `text`.
fn process_mentions(text: &str) -> bool {
    let mut processes = fs::read_dir("/proc").unwrap().flatten();
    processes.any(|process| {
        let line = fs::read(process.path().join("cmdline")).unwrap_or_default();
        String::from_utf8_lossy(&line).contains(text)
    })
}

#[test]
fn a_node_leaves_no_process_file_or_control_group() {
    let Some(cluster) = Setup::node().start() else { return };
    let dir = cluster.dir().to_owned();
    let marker = dir.to_str().unwrap();
    let ns = cluster.namespace();
    ns.kubectl(&format!("run sleeper --image {BUSYBOX_IMAGE} -- {marker}/pod")).ok();
    ns.kubectl("wait --for=condition=Ready pod/sleeper --timeout=180s").ok();
    let pod = ns.get("pod/sleeper");
    let container = pod["status"]["containerStatuses"][0]["containerID"].as_str().unwrap();
    let container = container.strip_prefix("containerd://").unwrap();
    let has_control_group = || {
        let roots = ["/sys/fs/cgroup/k8s.io", "/sys/fs/cgroup/memory/k8s.io"];
        roots.iter().any(|root| Path::new(root).join(container).exists())
    };
    assert!(process_mentions(&format!("{marker}/pod")) && has_control_group());

    drop((ns, cluster));

    eventually("its processes to end", || !process_mentions(marker));
    assert!(!has_control_group());
    assert!(!dir.exists() || std::env::var_os("ROLLGUARD_TEST_KEEP").is_some());
}
