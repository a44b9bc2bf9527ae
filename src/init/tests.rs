use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use serde_json::{Value, json};

use super::presets::PRESETS;
use super::*;
use crate::api::order::{Order, OrderKey};
use crate::kubernetes::selector;
use crate::workload::WorkloadKind;

/// Reads `KIND/NAME LABEL... IMAGE...`. An `@` stands for `app.kubernetes.io/`, and a `+` opens an annotation.
fn workload(line: &str) -> Value {
    let line = line.replace('@', "app.kubernetes.io/");
    let mut words = line.split(' ');
    let (kind, name) = words.next().unwrap().split_once('/').unwrap();
    let (pairs, images): (Vec<_>, Vec<_>) = words.partition(|word| word.contains('='));
    let labels: BTreeMap<_, _> =
        pairs.iter().filter(|it| !it.starts_with('+')).flat_map(|it| it.split_once('=')).collect();
    let annotations: BTreeMap<_, _> = pairs.iter().filter_map(|it| it.strip_prefix('+')?.split_once('=')).collect();
    let images = if images.is_empty() { vec!["acme/shop:1.0.0"] } else { images };
    let container = |(at, image)| json!({"name": format!("c{at}"), "image": format!("registry.example/{image}")});
    let containers = Vec::from_iter(images.into_iter().enumerate().map(container));
    json!({
        "apiVersion": if kind == "Job" { "batch/v1" } else { "apps/v1" }, "kind": kind,
        "metadata": {"name": name, "annotations": annotations},
        "spec": {"template": {"metadata": {"labels": labels}, "spec": {"containers": containers}}},
    })
}

fn workloads(lines: &[&str]) -> Vec<Value> {
    lines.iter().map(|line| workload(line)).collect()
}

fn sources(text: String) -> [Source; 1] {
    [Source::new("test.yaml", text.into_bytes()).unwrap()]
}

fn found(objects: &[Value]) -> Vec<Found> {
    let read = |it: &Value| Found::read(WorkloadKind::named(it["kind"].as_str()?)?, "prod", &it.to_string()).ok();
    objects.iter().map(|object| read(object).unwrap()).collect()
}

/// A draft, as kubectl would read it back.
struct Drafted {
    order: Value,
    /// Its comments, on one line.
    comments: String,
    /// The names of the workloads in each stage that has any.
    stages: Vec<String>,
}

impl Drafted {
    /// Also asserts what holds for every draft: it is valid, and selects nothing that rolls without listing it.
    #[track_caller]
    fn new(text: &str, objects: &[Value]) -> Self {
        let sources = sources(text.into());
        let [manifest] = &manifests::read(&sources, Side::New).unwrap()[..] else { panic!("not one object: {text}") };
        let order: Value = serde_json::from_str(manifest.json()).unwrap();
        let compiled = Order::read(OrderKey::new("prod", &manifest.name), &order["spec"].to_string()).unwrap();
        let wanted = serde_json::from_value(order["spec"]["selector"].clone()).unwrap();
        let mut stages = vec![Vec::new(); compiled.stages.len()];
        for found in found(objects) {
            match compiled.place(|key| found.label(key)) {
                Some(place) => stages[place.stage].push(found.key.name.to_string()),
                None => assert!(found.is_job() || !selector::matches(&wanted, |key| found.label(key)), "{text}"),
            }
        }
        for (members, stage) in stages.iter().zip(order["spec"]["stages"].as_array().unwrap()) {
            assert!(!members.is_empty() || stage["required"] == false, "{text}");
        }
        let comments = Vec::from_iter(text.lines().filter_map(|line| Some(line.split_once('#')?.1.trim()))).join(" ");
        Self { order, comments, stages: stages.iter().filter(|it| !it.is_empty()).map(|it| it.join(" ")).collect() }
    }

    fn spec(&self, field: &str) -> &Value {
        &self.order["spec"][field]
    }

    #[track_caller]
    fn says(&self, words: &str) {
        assert!(self.comments.contains(words), "{words:?} is missing from: {}", self.comments);
    }
}

fn attempt(objects: &[Value], choice: &Choice<'_>) -> Result<String, String> {
    let text = objects.iter().map(|object| format!("{object}\n")).collect();
    from_manifests(&sources(text), choice).map_err(|error| error.to_string())
}

#[track_caller]
fn chosen(objects: &[Value], choice: &Choice<'_>) -> Drafted {
    Drafted::new(&attempt(objects, choice).unwrap(), objects)
}

#[track_caller]
fn drafted(lines: &[&str]) -> Drafted {
    chosen(&workloads(lines), &Choice::default())
}

const DB: &str = "StatefulSet/db @name=shop @instance=eu @component=db";
const WEB: &str = "Deployment/web @name=shop @instance=eu @component=web";

#[test]
fn the_guess_is_jobs_then_stateful_sets_then_the_rest() {
    let draft = drafted(&[
        "DaemonSet/agent @name=shop @instance=eu @component=agent",
        WEB,
        DB,
        "Job/schema @name=shop @instance=eu @component=schema +helm.sh/hook=pre-install,pre-upgrade",
        "Job/seed-7 @name=shop @instance=eu @component=seed",
    ]);
    assert_eq!(draft.stages, ["schema", "seed-7", "db", "agent", "web"]);
    assert_eq!(draft.spec("stages")[0], json!({"components": ["schema"], "required": false}));
    assert_eq!(*draft.spec("selector"), json!({"matchLabels": {"app.kubernetes.io/name": "shop"}}));
    assert_eq!([draft.spec("whenEarly"), draft.spec("clientsWait")], [&json!("Hold"), &json!(true)]);
    assert_eq!(draft.order["metadata"], json!({"name": "shop"}));
    draft.says("is a guess");
}

#[test]
fn labels_that_an_upgrade_changes_are_never_used() {
    let changing = "chart=shop-1.0.0 @version=7 git-sha=abc stamp=v1.0 heritage=Helm";
    let draft = drafted(&[
        &format!("Deployment/a {changing} vendor=acme duty=a config-hash=x"),
        &format!("Deployment/b {changing} vendor=acme duty=b config-hash=y"),
    ]);
    assert_eq!(*draft.spec("selector"), json!({"matchLabels": {"vendor": "acme"}}));
    assert_eq!(draft.spec("componentLabel"), "duty");
}

#[test]
fn workloads_that_share_no_label_are_selected_by_their_components() {
    let draft = drafted(&["Deployment/web app=web", "StatefulSet/db app=db", "Deployment/stray"]);
    assert_eq!(draft.stages, ["db", "web"]);
    assert_eq!(
        *draft.spec("selector"),
        json!({"matchExpressions": [{"key": "app", "operator": "In", "values": ["db", "web"]}]})
    );
    draft.says("Deployment/stray");
}

#[test]
fn a_subchart_with_the_same_components_stays_out_until_it_is_asked_for() {
    let objects = workloads(&[
        DB,
        WEB,
        "Deployment/worker @name=shop @instance=eu @component=worker",
        "StatefulSet/queue-db @name=queue @instance=eu @component=db",
        "Deployment/queue-web @name=queue @instance=eu @component=web",
    ]);
    let draft = chosen(&objects, &Choice::default());
    assert_eq!(draft.stages, ["db", "web", "worker"]);
    draft.says("as a subchart does: StatefulSet/queue-db, Deployment/queue-web");
    draft.says("--selector app.kubernetes.io/name=queue");

    let selector = &[parse_label("app.kubernetes.io/name=queue").unwrap()];
    assert_eq!(chosen(&objects, &Choice { selector, ..Choice::default() }).stages, ["queue-db", "queue-web"]);
}

#[test]
fn given_labels_go_into_the_name_and_one_that_changes_gets_a_warning() {
    let objects = workloads(&[&format!("{DB} version=2"), &format!("{WEB} version=2")]);
    let selector = &["app.kubernetes.io/name=shop", "version=2"].map(|label| parse_label(label).unwrap());
    let draft = chosen(&objects, &Choice { selector, ..Choice::default() });
    assert_eq!(draft.order["metadata"]["name"], "shop-2");
    draft.says("If an upgrade changes version");
}

#[test]
fn a_release_of_many_small_charts_is_ordered_by_their_names() {
    let draft = drafted(&[
        "Deployment/cart @name=cart @instance=eu @component=server",
        "Deployment/pay @name=pay @instance=eu @component=server",
        "StatefulSet/db @name=db @instance=eu @component=primary",
    ]);
    assert_eq!(draft.stages, ["db", "cart", "pay"]);
    assert_eq!(*draft.spec("selector"), json!({"matchLabels": {"app.kubernetes.io/instance": "eu"}}));
}

#[test]
fn the_instance_label_keeps_one_installation_together() {
    let label = |a: &str, b: &str| {
        let lines =
            [format!("Deployment/a app=shop component=a {a}"), format!("Deployment/b app=shop component=b {b}")];
        drafted(&[&lines[0], &lines[1]]).spec("instanceLabel").clone()
    };
    assert_eq!(label("release=eu", "release=eu"), "release");
    assert_eq!(label("x=y", "x=y"), "app.kubernetes.io/instance");
    assert_eq!(label("@instance=eu-a", "@instance=eu-b"), "app");
    assert_eq!(label("@instance=eu", "x=y"), "app");
}

#[test]
fn versions_are_compared_only_where_they_are_seen_to_be_equal() {
    let (lockstep, independent) = (json!({"coupling": "Lockstep"}), json!({"coupling": "Independent"}));
    let shared = json!({"image": "acme/shop", "coupling": "Lockstep"});
    for (images, expected) in [
        (["acme/shop:1.0", "acme/shop:1.0", "acme/shop:1.0"], &shared),
        (["acme/a:v2.9.4", "acme/b:v2.9.4", "acme/c:2.9.4-r1"], &lockstep),
        (["acme/shop:1.0", "acme/shop:1.0", "acme/ui:1.0"], &lockstep),
        (["acme/shop:1.0", "acme/shop:1.0", "postgres:16"], &shared),
        (["acme/shop:1.0", "proxy:9 acme/shop:1.0", "postgres:16"], &shared),
        (["acme/a:1.0", "acme/b:1.0", "postgres:16"], &independent),
        (["redis:6", "redis:7", "redis:7"], &independent),
        // A sidecar is not the application, however many run it.
        (["acme/a:1.0 proxy:9", "acme/b:2.0 proxy:9", "acme/c:3.0 proxy:9"], &independent),
        (["proxy:9 acme/shop:1.0 @version=1.0", "proxy:9 acme/shop:1.0", "proxy:9 acme/shop:1.0"], &shared),
    ] {
        let lines = [0, 1, 2].map(|at| format!("Deployment/c{at} app=shop component=c{at} {}", images[at]));
        assert_eq!(drafted(&[&lines[0], &lines[1], &lines[2]]).spec("versions"), expected, "{images:?}");
    }
}

#[test]
fn a_job_that_an_upgrade_may_never_run_in_time_is_no_member() {
    for (hook, reason) in [
        ("+helm.sh/hook=post-install,post-upgrade", "would deadlock: Job/job"),
        ("+argocd.argoproj.io/hook=PostSync", "would deadlock: Job/job"),
        ("+helm.sh/hook=pre-install", "before each upgrade: Job/job"),
        ("+helm.sh/hook=test", "before each upgrade: Job/job"),
        ("+no=hook", "never comes: Job/job"),
    ] {
        // With a component of its own, with a member's and one more label, and with a member's labels exactly.
        for labels in ["@component=job", "@component=db task=init", "@component=db"] {
            let draft = drafted(&[DB, WEB, &format!("Job/job @name=shop @instance=eu {labels} {hook}")]);
            assert_eq!(draft.stages, ["db", "web"], "{hook} {labels}");
            draft.says(reason);
        }
    }
}

#[test]
fn a_plain_job_is_a_member_only_if_an_upgrade_renames_it() {
    let is_member = |name: &str| {
        drafted(&[DB, WEB, &format!("Job/{name} @name=shop @instance=eu @component=job")]).stages[0] == name
    };
    assert!(["job-7", "job-v1.4.0", "job-3fa9c1e"].into_iter().all(is_member));
    assert!(!["job", "job-s3", "job-oauth2", "v2-job"].into_iter().any(is_member));
}

fn owned(line: &str) -> Value {
    let mut object = workload(line);
    object["metadata"]["ownerReferences"] = json!([{"kind": "Cache", "name": "eu", "controller": true}]);
    object
}

#[test]
fn what_another_controller_owns_or_has_no_component_is_kept_out_by_the_selector() {
    let mut objects = workloads(&[DB, WEB, "Deployment/tool @name=shop @instance=eu"]);
    objects.push(owned("StatefulSet/cache @name=shop @instance=eu @component=cache"));
    let draft = chosen(&objects, &Choice::default());
    assert_eq!(draft.stages, ["db", "web"]);
    draft.says("lacks the component label: Deployment/tool");
    draft.says("of the kind Cache, decides when it changes: StatefulSet/cache");
}

#[test]
fn a_component_goes_if_no_label_tells_it_from_what_must_stay_out() {
    let mut objects = workloads(&[DB, WEB]);
    objects.push(owned("StatefulSet/twin @name=shop @instance=eu @component=db"));
    assert!(attempt(&objects, &Choice::default()).unwrap_err().starts_with("StatefulSet/twin must stay out"));

    objects.push(workload("Deployment/api @name=shop @instance=eu @component=api"));
    let draft = chosen(&objects, &Choice::default());
    assert_eq!(draft.stages, ["api", "web"]);
    draft.says("must stay out: StatefulSet/db");
}

#[test]
fn clients_do_not_wait_across_sync_waves() {
    let draft = drafted(&[DB, &format!("{WEB} +argocd.argoproj.io/sync-wave=1")]);
    assert_eq!(draft.spec("clientsWait"), false);
    draft.says("sync waves");
}

#[test]
fn a_stage_that_someone_must_finish_says_so() {
    let mut objects = workloads(&[DB, WEB]);
    objects[0]["spec"]["updateStrategy"] = json!({"type": "OnDelete"});
    chosen(&objects, &Choice::default()).says("StatefulSet/db; later stages wait until you finish");
}

#[test]
fn more_components_than_an_order_has_stages_share_them() {
    let lines = Vec::from_iter(
        (0..=crate::api::limits::STAGES).map(|at| format!("{WEB}{at}").replace("/web", &format!("/w{at}"))),
    );
    let draft = drafted(&Vec::from_iter(lines.iter().map(String::as_str).chain([DB])));
    assert_eq!((draft.stages.len(), &*draft.stages[0]), (2, "db"));
}

/// Milvus at `version`, with a bundled Pulsar that has a preset and a `proxy` of its own.
fn milvus(components: &str, image: &str) -> Drafted {
    let own = |it| format!("Deployment/{it} @name=milvus @instance=eu component={it} {image}");
    let bundled = |it| format!("StatefulSet/pulsar-{it} app=pulsar release=eu component={it} pulsar:3.0.7");
    let bundled = ["zookeeper", "bookie", "broker", "proxy", "recovery"].map(bundled);
    let lines = Vec::from_iter(components.split(' ').map(own).chain(bundled));
    drafted(&Vec::from_iter(lines.iter().map(String::as_str)))
}

#[test]
fn the_preset_that_places_the_most_workloads_is_taken_and_the_others_are_named() {
    let draft = milvus("proxy datanode querynode mixcoord indexnode", "milvusdb/milvus:v2.5.16");
    assert_eq!(draft.stages, ["indexnode", "mixcoord", "querynode", "datanode", "proxy"]);
    assert_eq!(draft.spec("versions")["waypoints"][0]["before"], "2.6");
    draft.says("The preset milvus-2.3-2.5 fits");
    draft.says("milvus-2.5-to-2.6");
    draft.says("--selector app=pulsar");

    let draft = milvus("proxy datanode querynode mixcoord streamingnode homemade", "milvusdb/milvus:v2.6.0");
    assert_eq!(draft.stages, ["mixcoord", "streamingnode", "querynode", "datanode", "proxy"]);
    draft.says("The preset milvus-2.6 fits");
    draft.says("no stage for it: Deployment/homemade");
}

#[test]
fn a_preset_fits_by_its_stages_and_not_by_a_name() {
    let draft = milvus("a b c d e f proxy", "milvusdb/milvus:v2.6.0");
    assert_eq!(draft.stages.len(), 7);
    draft.says("is a guess");
}

#[test]
fn a_preset_gets_the_image_that_the_members_run() {
    let draft = milvus("proxy datanode querynode mixcoord streamingnode", "acme/vectors:v2.6.0");
    assert_eq!(draft.spec("versions")["image"], "acme/vectors");
    draft.says("No member runs the preset's image");
}

#[test]
fn a_preset_warns_of_a_stage_that_is_on_another_version() {
    let line = |it: &str, tag: &str| format!("StatefulSet/{it} app=pulsar release=eu component={it} pulsar:{tag}");
    drafted(&[&line("zookeeper", "2.9.0"), &line("broker", "3.0.0")]).says("versions differ");
    assert!(!drafted(&[&line("zookeeper", "3.0.0"), &line("broker", "3.0.0")]).comments.contains("versions differ"));
}

#[test]
fn the_embedded_presets_are_those_in_the_folder() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("deploy/presets");
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    assert_eq!(BTreeSet::from_iter(files), PRESETS.iter().map(|(name, _)| format!("{name}.yaml")).collect());
    for (name, text) in PRESETS {
        assert_eq!(preset(name, None).unwrap(), *text);
        let sources = sources(preset(name, Some("true")).unwrap());
        assert_eq!(manifests::read(&sources, Side::New).unwrap()[0].namespace, "true", "{name}");
    }
}

#[test]
fn in_a_cluster_one_of_several_applications_must_be_picked() {
    let objects = workloads(&[
        DB,
        WEB,
        "StatefulSet/us-db @name=shop @instance=us @component=db",
        "Deployment/us-beta @name=shop @instance=us @component=beta",
        "Deployment/mail-in app=mail component=in",
        "Deployment/mail-out app=mail component=out",
    ]);
    let live = |release| from_cluster(&found(&objects), &Choice { release, ..Choice::default() });
    let error = live(None).unwrap_err().to_string();
    assert!(error.ends_with("--release eu or --release us or --selector app=mail"), "{error}");
    assert_eq!(
        live(Some("ue")).unwrap_err().to_string(),
        "no workload belongs to the release ue; the releases are eu, us"
    );

    let draft = Drafted::new(&live(Some("eu")).unwrap(), &objects);
    assert_eq!(draft.stages, ["db", "web"]);
    assert_eq!(draft.order["metadata"]["name"], "shop-eu");
}

#[test]
fn releases_that_one_preset_orders_together_are_one_application() {
    let line = |it| format!("StatefulSet/{it} app=elasticsearch-{it} release={it} elasticsearch:8.5.1");
    let objects = workloads(&[&line("master"), &line("data")]);
    let text = from_cluster(&found(&objects), &Choice::default()).unwrap();
    assert_eq!(Drafted::new(&text, &objects).stages, ["data", "master"]);
}

#[test]
fn an_order_covers_one_namespace() {
    let mut objects = workloads(&[DB, WEB, "DaemonSet/agent @name=shop @instance=eu @component=agent"]);
    objects[0]["metadata"]["namespace"] = "prod".into();
    assert_eq!(chosen(&objects, &Choice::default()).order["metadata"]["namespace"], "prod");

    objects[2]["metadata"]["namespace"] = "kube-system".into();
    assert!(attempt(&objects, &Choice::default()).unwrap_err().contains("namespaces kube-system, prod"));
    let text = attempt(&objects, &Choice { namespace: Some("prod"), ..Choice::default() }).unwrap();
    let draft = Drafted::new(&text, &objects[..2]);
    assert_eq!(draft.stages, ["db", "web"]);
    draft.says("in the namespace kube-system: DaemonSet/agent");

    let error = attempt(&objects[..1], &Choice { namespace: Some("test"), ..Choice::default() }).unwrap_err();
    assert!(error.ends_with("in the namespace test; the manifests name prod"), "{error}");
}

#[test]
fn input_that_cannot_be_ordered_is_told_why() {
    for (objects, cause) in [
        (vec![], "no Kubernetes objects"),
        (vec![json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}})], "found no Deployment"),
        (workloads(&["Job/a-1 app=x component=a", "Job/b-1 app=x component=b"]), "found no Deployment"),
        (workloads(&[WEB]), "a single component (Deployment/web)"),
        (workloads(&[WEB, &WEB.replace("/web", "/canary")]), "a single component"),
        (workloads(&[WEB, "Job/init @name=shop @component=init"]), "a Job with a fixed name"),
        (workloads(&["Deployment/a app=x version=1", "Deployment/b app=x version=2"]), "no label tells the components"),
        (vec![owned(DB), owned(WEB)], "Its owner, of the kind Cache"),
    ] {
        let error = attempt(&objects, &Choice::default()).unwrap_err();
        assert!(error.contains(cause), "{cause:?} is missing from: {error}");
    }
}

#[test]
fn values_that_yaml_would_read_as_other_types_stay_strings() {
    let values = ["true", "No", "y", "null", "1", "0x1F", "1e3", "1_000", "2024-01-02"];
    let lines = values.map(|it| format!("Deployment/c-{it} app=On component={it}"));
    let draft = drafted(&Vec::from_iter(lines.iter().map(String::as_str)));
    assert_eq!((draft.stages.len(), &draft.order["metadata"]["name"]), (values.len(), &json!("on")));
    assert_eq!(yaml::scalar("1.0"), "\"1.0\"");
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn users_text_stays_in_its_comment(text in "(\\PC|[\n\r\u{1b}\u{85}\u{2028}\u{ffff}#:\"]|\n---\nkind: x){1,20}") {
        let mut objects = workloads(&[DB, WEB, "Deployment/odd @name=shop @instance=eu"]);
        objects.push(owned("Deployment/owned @name=shop @instance=eu @component=owned"));
        objects[0]["metadata"]["name"] = text.clone().into();
        objects[1]["spec"]["template"]["spec"]["containers"][0]["image"] = text.clone().into();
        objects[2]["metadata"]["labels"] = json!({"app.kubernetes.io/component": format!("{text} ")});
        objects[3]["metadata"]["ownerReferences"][0]["kind"] = text.into();
        let yaml = from_cluster(&found(&objects), &Choice::default()).unwrap();
        prop_assert!(yaml.bytes().all(|byte| matches!(byte, b'\n' | b' '..=b'~')));
        prop_assert_eq!(Drafted::new(&yaml, &objects).stages.len(), 2);
    }
}
