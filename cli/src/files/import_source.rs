//! Reads the document that `writ import` names, and the files beside it that it refers to.

use std::path::Path;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use miette::{IntoDiagnostic, Result, WrapErr, ensure, miette};
use reqwest::redirect::Policy;
use url::Url;
use writ_domain::address::web_url;
use writ_domain::import::Bundle;
use writ_domain::sizes;

use crate::client::http_client;
use crate::input;

const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_DOWNLOADS_AT_ONCE: usize = 8;
const MAX_REDIRECTS: usize = 5;

/// The URL that `document` is, if it is one.
pub fn url_of(document: &Path) -> Option<Url> {
    document.to_str().and_then(web_url)
}

/// Reads a file, a URL or standard input.
pub async fn read(document: &Path) -> Result<Bundle> {
    let (bytes, location) = match url_of(document) {
        Some(url) => {
            let fetched = download(&client(&url, Policy::limited(MAX_REDIRECTS))?, &url).await;
            let (bytes, url) = fetched.wrap_err_with(|| format!("cannot read {url}"))?;
            (bytes, Some(url))
        }
        None => (input::bytes(document, sizes::IMPORT_FILE)?, file_url(document)),
    };
    let mut bundle = Bundle::new(&bytes, location.clone()).map_err(|faults| {
        let messages = faults.iter().map(|fault| fault.message.as_str());
        miette!("{}: {}", input::name(document), messages.collect::<String>())
    })?;
    let Some(location) = location else { return Ok(bundle) };
    // A redirect could lead out of the folder.
    let http =
        (location.scheme() != "file").then(|| client(&location, Policy::none())).transpose()?;
    loop {
        let wanted = bundle.take_wanted();
        if wanted.is_empty() {
            return Ok(bundle);
        }
        let read = async |file: Url| match &http {
            Some(http) => (download(http, &file).await.map(|(bytes, _)| bytes), file),
            None => (read_beside(&location, &file), file),
        };
        let mut files = stream::iter(wanted).map(read).buffered(MAX_DOWNLOADS_AT_ONCE);
        while let Some((content, file)) = files.next().await {
            bundle.add(&file, content.map_err(|report| report.root_cause().to_string()));
        }
    }
}

fn file_url(document: &Path) -> Option<Url> {
    let path = Some(document).filter(|path| *path != input::STANDARD_INPUT)?;
    Url::from_file_path(path.canonicalize().ok()?).ok()
}

/// Reads a file, unless a symbolic link takes it out of the folder of `document`.
fn read_beside(document: &Url, file: &Url) -> Result<Vec<u8>> {
    let path_of = |url: &Url| url.to_file_path().map_err(|()| miette!("it is not a file's path"));
    let (document, path) = (path_of(document)?, path_of(file)?.canonicalize().into_diagnostic()?);
    let is_inside = document.parent().is_some_and(|folder| path.starts_with(folder));
    ensure!(is_inside, "it is a link to a file outside the document's folder");
    ensure!(path.is_file(), "it is not a file");
    input::bytes(&path, sizes::IMPORT_FILE)
}

fn client(url: &Url, redirects: Policy) -> Result<reqwest::Client> {
    http_client(url).redirect(redirects).timeout(DOWNLOAD_TIMEOUT).build().into_diagnostic()
}

/// The body at `url`, and the URL that it came from in the end.
async fn download(http: &reqwest::Client, url: &Url) -> Result<(Vec<u8>, Url)> {
    let mut response = http.get(url.clone()).send().await.into_diagnostic()?;
    ensure!(response.status().is_success(), "the server answered {}", response.status());
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.into_diagnostic()? {
        bytes.extend_from_slice(&chunk);
        let limit = sizes::IMPORT_FILE;
        ensure!(bytes.len() <= limit, "it is larger than the maximum of {}", sizes::name(limit));
    }
    let is_page = bytes.trim_ascii_start().starts_with(b"<");
    ensure!(!is_page, "it is a web page; give the address of the JSON or YAML file itself");
    Ok((bytes, response.url().clone()))
}
