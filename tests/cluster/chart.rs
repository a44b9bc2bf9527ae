//! A Helm chart made of manifests that are rendered already.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

pub(crate) struct Chart(TempDir);

impl Chart {
    pub(crate) fn of(manifests: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("templates")).unwrap();
        for (file, text) in [
            ("Chart.yaml", "{apiVersion: v2, name: rendered, version: 1.0.0}"),
            ("templates/all.yaml", r#"{{ .Files.Get "all.txt" }}"#),
            ("all.txt", manifests),
        ] {
            fs::write(folder.path().join(file), text).unwrap();
        }
        Self(folder)
    }

    /// Helm's arguments for a release of it.
    pub(crate) fn release(&self, name: &str) -> [String; 2] {
        [name.into(), self.0.path().to_str().unwrap().into()]
    }
}

/// The objects as one YAML stream.
pub(crate) fn documents(objects: impl IntoIterator<Item = Value>) -> String {
    objects.into_iter().map(|object| format!("---\n{}", serde_saphyr::to_string(&object).unwrap())).collect()
}
