//! Finding and merging kubeconfig files as kubectl does.

use std::env;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use kube::Config;
use kube::config::{Cluster, KubeConfigOptions, Kubeconfig, KubeconfigError};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("cannot read the kubeconfig {path:?}: {cause}")]
    File { path: PathBuf, cause: String },
    #[error("none of the files in KUBECONFIG exists: {0:?}")]
    AllMissing(Vec<PathBuf>),
    #[error("--context needs a kubeconfig, and there is none in KUBECONFIG or ~/.kube/config")]
    NoneForContext,
    #[error("cannot use the kubeconfig: {0}")]
    Content(#[from] KubeconfigError),
}

/// Reads `named`, or else the files in `KUBECONFIG`, or else `~/.kube/config`. It is `None` only if the last is missing.
pub(super) fn read(named: Option<&Path>) -> Result<Option<Kubeconfig>, Error> {
    if let Some(path) = named {
        return Kubeconfig::read_from(path).map(Some).map_err(|error| unreadable(path, error));
    }
    let list = env::var_os("KUBECONFIG").unwrap_or_default();
    let listed: Vec<_> = env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect();
    if listed.is_empty() {
        return merge(env::home_dir().map(|home| home.join(".kube/config")).as_slice());
    }
    merge(&listed)?.map(Some).ok_or(Error::AllMissing(listed))
}

/// Merges the files that exist. The first one to set a value wins.
fn merge(paths: &[PathBuf]) -> Result<Option<Kubeconfig>, Error> {
    let mut merged: Option<Kubeconfig> = None;
    for path in paths {
        let mut file = match Kubeconfig::read_from(path) {
            Err(KubeconfigError::ReadConfig(cause, _))
                if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                continue;
            }
            file => file.map_err(|error| unreadable(path, error))?,
        };
        // kubectl writes an empty name for "none", which must not hide a later file's.
        file.current_context.take_if(|name| name.is_empty());
        merged = Some(merged.unwrap_or_default().merge(file)?);
    }
    Ok(merged)
}

fn unreadable(path: &Path, error: KubeconfigError) -> Error {
    let cause = match error {
        KubeconfigError::ReadConfig(cause, _) => cause.to_string(),
        // The snippet quotes the lines around the fault, which may hold a token or a key.
        KubeconfigError::Parse(cause) => cause.without_snippet().to_string(),
        other => other.to_string(),
    };
    Error::File { path: path.to_owned(), cause }
}

/// The settings of `context`, or of the current one, without a proxy. Its cluster's `proxy-url` comes beside them.
pub(super) async fn select(mut merged: Kubeconfig, context: Option<&str>) -> Result<(Config, Option<String>), Error> {
    // For a cluster with no `proxy-url`, kube would read `HTTPS_PROXY` itself and fail on values that kubectl accepts.
    let proxy_url = cluster(&mut merged, context).and_then(|cluster| cluster.proxy_url.replace("unused".into()));
    let proxy_url = proxy_url.filter(|url| !url.is_empty());
    let options = KubeConfigOptions { context: context.map(str::to_owned), ..KubeConfigOptions::default() };
    let mut config = Config::from_custom_kubeconfig(merged, &options).await?;
    config.proxy_url = None;
    if let Some(for_plugin) = config.auth_info.exec.as_mut().and_then(|plugin| plugin.cluster.as_mut()) {
        for_plugin.proxy_url.clone_from(&proxy_url);
    }
    Ok((config, proxy_url))
}

fn cluster<'k>(merged: &'k mut Kubeconfig, context: Option<&str>) -> Option<&'k mut Cluster> {
    let name = context.or(merged.current_context.as_deref())?;
    let context = merged.contexts.iter().find(|each| each.name == name)?.context.as_ref()?;
    merged.clusters.iter_mut().find(|each| each.name == context.cluster)?.cluster.as_mut()
}
