use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;

const CLEAN: &str = "\
apiVersion: v1
kind: Service
metadata:
  name: otter
  labels:
    app.kubernetes.io/name: otter
spec:
  selector:
    app.kubernetes.io/name: otter
  publishNotReadyAddresses: true
  ports:
  - port: 80
  - name: admin
    port: 81
";

const CLEAN_JSON: &str = r#"{"apiVersion":"v1","kind":"Service",
	"metadata":{"name":"otter","labels":{"app.kubernetes.io\/name":"otter"}},
	"spec":{"selector":{"app.kubernetes.io/name":"otter"},"publishNotReadyAddresses":true,
	"ports":[{"port":80},{"name":"admin","port":81}]}}"#;

fn objects(bytes: impl Into<Vec<u8>>) -> Result<Vec<Value>, String> {
    let sources = [Source::new("in.yaml", bytes.into()).map_err(|error| error.to_string())?];
    let mut manifests = read(&sources, Side::New).map_err(|error| error.to_string())?;
    assign_namespace(&mut manifests, "default").map_err(|error| error.to_string())?;
    Ok(manifests
        .iter()
        .filter(|manifest| !matches!(manifest.kind, None | Some(crate::snapshot::Kind::Unwatched(_))))
        .map(|manifest| serde_json::from_str(manifest.json()).unwrap())
        .collect())
}

fn as_list(item: &str) -> String {
    format!("apiVersion: v1\nitems:\n- {}\nkind: List\n", item.trim_end().replace('\n', "\n  "))
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

#[test]
fn every_form_reads_as_the_clean_file() {
    let windows = format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"));
    let unrelated = "apiVersion: serving.knative.dev/v1\nkind: Service\nmetadata: {name: otter}\n";
    let alerts = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  a: |\n    ---\n    {{ $labels }}\n";
    let typed_list = CLEAN_JSON.replace(r#""apiVersion":"v1","kind":"Service","#, "");
    let merged = CLEAN.replace("labels:", "labels: &labels").replace(
        "selector:\n    app.kubernetes.io/name: otter",
        "selector: {<<: [*labels, {app.kubernetes.io/name: x}]}",
    );
    let report = "Release \"x\" has been upgraded. Happy Helming!\nNAME: x\nLAST DEPLOYED: Fri Jan 2 03:04:05 2026\n\
                  USER-SUPPLIED VALUES:\nkind: Deployment\nHOOKS:\n";
    let forms: [(&str, Vec<u8>); 19] = [
        ("empty documents", format!("---\n---\n# nothing\n--- # here\n{CLEAN}...\n---\nnull\n---").into()),
        ("comments", CLEAN.replace('\n', " # beside\n# below\n").into()),
        ("directive", format!("%YAML 1.1\n---\n{CLEAN}").into()),
        ("list", as_list(CLEAN).into()),
        ("JSON", CLEAN_JSON.into()),
        ("JSON stream", format!(r#"{{"apiVersion":"v1","kind":"List","items":null}}{CLEAN_JSON}"#).into()),
        ("typed list", format!(r#"{{"apiVersion":"v1","kind":"ServiceList","items":[{typed_list}]}}"#).into()),
        ("merge", merged.into()),
        ("YAML 1.1", CLEAN.replace("true", "on").replace("80", "0120").into()),
        ("repeated key", CLEAN.replace("  name: otter", "  name: seal\n  name: otter").into()),
        ("empty fields", format!("{CLEAN}  clusterIP: ''\n  externalIPs: []\n  type:\n").into()),
        ("CRLF and BOM", windows.clone().into()),
        ("joined files", format!("{unrelated}---\n{windows}").into()),
        ("UTF-16", utf16(&windows, u16::to_le_bytes)),
        ("UTF-16, big-endian", utf16(&windows, u16::to_be_bytes)),
        ("unrelated kinds", format!("{unrelated}---\n{alerts}---\n{CLEAN}").into()),
        ("helm pull", format!("Pulled: registry.example/otter:1\nDigest: sha256:0f\n---\n{CLEAN}").into()),
        ("helm dry run", format!("{report}MANIFEST:\n---\n{CLEAN}\nNOTES:\n1. Run: it: now\n---\nso").into()),
        ("helm hooks", format!("{report}---\n{CLEAN}MANIFEST:\n\n").into()),
    ];
    let clean = objects(CLEAN).unwrap();
    assert_eq!(clean[0]["spec"]["ports"][0], json!({"port": 80, "targetPort": 80, "protocol": "TCP"}));
    for (form, bytes) in forms {
        assert_eq!(objects(bytes).as_ref(), Ok(&clean), "{form}");
    }
}

#[test]
fn a_fault_names_its_file_line_and_cause() {
    let template = "this is an unrendered template; check the output of `helm template` instead";
    let not_text = "is not UTF-8, or UTF-16 with a byte order mark; save it as UTF-8";
    let faults: [(Vec<u8>, String); 16] = [
        (CLEAN.replace("port: 81", "port: {{ .Values.port }}").into(), format!("14: {template}")),
        (format!("{{{{- if .Values.on }}}}\n{CLEAN}{{{{- end }}}}\n").into(), format!("1: {template}")),
        (CLEAN.replace("  name: otter", "  name: \"{{ .Release.Name }}\"").into(), format!("4: {template}")),
        (
            format!("{CLEAN}---\n{CLEAN}").into(),
            "19: Service/otter is already defined at in.yaml:4; keep one of them".into(),
        ),
        (format!("{CLEAN}{CLEAN}").into(), "16: invalid YAML: a second `kind`; put `---` between objects".into()),
        (
            CLEAN.replace("name: admin", "name: a: b").into(),
            "13: invalid YAML: mapping values are not allowed in this context".into(),
        ),
        (
            CLEAN.replace("port: 81", "port: '81'").into(),
            "14: Service/otter: spec.ports[1].port must be a whole number".into(),
        ),
        (
            as_list(&CLEAN.replacen("/name: otter", "/name: 1.0", 1)).into(),
            "8: Service/otter: metadata.labels[app.kubernetes.io/name] must be a string; quote it".into(),
        ),
        (
            CLEAN.replace("Service", "service").into(),
            "2: there is no kind `service`; check its spelling and case".into(),
        ),
        (
            CLEAN.replace("Service", "Service.").into(),
            "2: there is no kind `Service.`; check its spelling and case".into(),
        ),
        (CLEAN.replace("v1", "apps/v1").into(), "1: Service needs `apiVersion: v1`".into()),
        (CLEAN.replace("  name: otter\n", "").into(), "1: not a Kubernetes object: it has no `metadata.name`".into()),
        (b"---\n\nreplicas: 3\n".into(), "3: not a Kubernetes object: it has no `kind`".into()),
        (b"a: &a [*a]\n".into(), "1: invalid YAML: an alias inside its own anchor".into()),
        (b"a: b\n# caf\xe9\n".into(), format!("2: {not_text}")),
        (utf16(CLEAN, u16::to_le_bytes), format!("1: {not_text}")),
    ];
    for (bytes, expected) in faults {
        assert_eq!(objects(bytes), Err(format!("in.yaml:{expected}")));
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let chain = |link: fn(usize) -> String| {
        "a0: &a0 x\n".to_owned() + &(1..200).map(|n| format!("a{n}: &a{n} {}\n", link(n - 1))).collect::<String>()
    };
    for (text, limit) in [
        ("[".repeat(100_000), "100 levels"),
        ("- ".repeat(100_000), "100 levels"),
        (chain(|previous| format!("[*a{previous}]")), "100 levels"),
        (chain(|previous| format!("[*a{previous}, *a{previous}]")), "100 times the document's size"),
        (format!("{}{}{}", "&a [".repeat(90), "x".repeat(1 << 18), "]".repeat(90)), "16 MiB"),
        (format!("a: {}", "x".repeat(17 << 20)), "16 MiB"),
    ] {
        let error = objects(text).unwrap_err();
        assert!(error.ends_with(&format!("the limit of {limit}")), "{error}");
    }
}

#[test]
fn a_pointer_leads_to_its_field_or_the_nearest_one_written() {
    let located = |text: &str, pointer: &str| {
        let sources = [Source::new("in.yaml", format!("# é\n---\n{text}").into()).unwrap()];
        sources[0].text[read(&sources, Side::New).unwrap()[0].locate(pointer)].to_owned()
    };
    for text in [CLEAN.to_owned(), as_list(CLEAN), CLEAN.replace('\n', " # beside\n# below\n")] {
        assert_eq!(located(&text, "/spec/ports/1/port"), "port: 81");
        assert_eq!(located(&text, "/spec/selector/app.kubernetes.io~1name"), "app.kubernetes.io/name: otter");
        assert_eq!(located(&text, "/spec/ports/7/port"), "ports");
        assert_eq!(located(&text, "/spec/clusterIP"), "spec");
    }
    assert_eq!(located(CLEAN_JSON, "/spec/ports/1/port"), r#""port":81"#);
}

#[test]
fn a_missing_namespace_follows_the_other_side() {
    let infer = |old: &[&str], new: &[&str]| {
        let side = |objects: &[&str]| {
            let service = |object: &&str| {
                let (namespace, name) = object.split_once('/').unwrap();
                format!(
                    "---\n{{apiVersion: v1, kind: Service, metadata: {{name: {name}, namespace: '{namespace}'}}}}\n"
                )
            };
            [Source::new("in.yaml", objects.iter().map(service).collect::<String>().into()).unwrap()]
        };
        infer_namespace(&read(&side(old), Side::Old).unwrap(), &read(&side(new), Side::New).unwrap())
            .unwrap_or_else(|error| error.to_string())
    };
    assert_eq!(infer(&["prod/a", "test/b"], &["/a"]), "prod");
    assert_eq!(infer(&["/a"], &["prod/a"]), "prod");
    assert_eq!(infer(&["prod/a", "test/a", "test/b"], &["/a", "/b"]), "test");
    assert_eq!(infer(&[], &["prod/a", "/b"]), "prod");
    assert_eq!(infer(&[], &["kube-system/a", "/b"]), "default");
    assert_eq!(
        infer(&["prod/a", "test/a"], &["/a"]),
        "in.yaml:2: Service/a has no namespace, and could be in prod or test; choose with --namespace"
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn damaged_input_is_read_or_refused_with_a_line(
        edits in prop::collection::vec((0..CLEAN.len(), "[-:&*<\\[\\]{}\"'|>#!?%, \t\né\u{1b}]{1,3}"), 1..4),
    ) {
        let mut text = CLEAN.to_owned();
        for (at, inserted) in edits {
            text.insert_str(text.floor_char_boundary(at), &inserted);
        }
        if let Err(error) = objects(text.clone()) {
            let line: usize = error.split(':').nth(1).unwrap().parse().unwrap();
            prop_assert!(line <= text.lines().count() + 1, "{error}");
        }
    }
}

/// A cluster test compares `stored.json` with what a real API server stores.
#[test]
fn defaults_are_the_api_servers() {
    let case = |name| std::fs::read(format!("{}/tests/cases/defaults/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let stored: Vec<Value> = serde_json::from_slice(&case("stored.json")).unwrap();
    let sources = [Source::new("sent.yaml", case("sent.yaml")).unwrap()];
    let sent = read(&sources, Side::New).unwrap();
    assert_eq!(sent.len(), stored.len());
    for (manifest, stored) in sent.iter().zip(stored) {
        assert_eq!(serde_json::from_str::<Value>(manifest.json()).unwrap()["spec"], stored, "{manifest}");
    }
}
