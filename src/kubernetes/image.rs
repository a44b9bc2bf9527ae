//! Image references.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ImageRef<'a> {
    /// With its registry, if the reference names one.
    pub repository: &'a str,
    pub tag: Option<&'a str>,
    pub digest: Option<&'a str>,
}

impl<'a> ImageRef<'a> {
    pub fn parse(reference: &'a str) -> Self {
        let (name, digest) = reference.split_once('@').map_or((reference, None), |(name, digest)| (name, Some(digest)));
        // A colon before the last slash belongs to the registry's port.
        match name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')) {
            Some((repository, tag)) => Self { repository, tag: Some(tag), digest },
            None => Self { repository: name, tag: None, digest },
        }
    }

    /// The repository without its registry or Docker Hub's `library/`. A mirror preserves only this part.
    pub fn path(&self) -> &'a str {
        let path = match self.repository.split_once('/') {
            Some((host, path)) if host.contains(['.', ':']) || host == "localhost" => path,
            _ => self.repository,
        };
        path.strip_prefix("library/").unwrap_or(path)
    }

    /// The last part of the repository.
    pub fn base_name(&self) -> &'a str {
        self.repository.rsplit('/').next().unwrap_or_default()
    }
}

/// Whether `repository` ends in the whole segments of `suffix`.
pub(crate) fn ends_with_path(repository: &str, suffix: &str) -> bool {
    repository.strip_suffix(suffix).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_references_as_they_appear() {
        for (reference, path, tag, digest) in [
            ("otter", "otter", None, None),
            ("library/otter:1", "otter", Some("1"), None),
            ("registry.example:5000/zoo/otter", "zoo/otter", None, None),
            ("localhost:5000/otter:v1.2", "otter", Some("v1.2"), None),
            ("zoo/otter:1.2@sha256:ab", "zoo/otter", Some("1.2"), Some("sha256:ab")),
            ("zoo/otter@sha256:ab", "zoo/otter", None, Some("sha256:ab")),
        ] {
            let image = ImageRef::parse(reference);
            assert_eq!((image.path(), image.tag, image.digest), (path, tag, digest), "{reference}");
        }
    }

    #[test]
    fn a_suffix_matches_whole_segments() {
        assert!(ends_with_path("mirror.example/hub/zoo/otter", "zoo/otter"));
        assert!(!ends_with_path("zoo/sea-otter", "otter"));
    }
}
