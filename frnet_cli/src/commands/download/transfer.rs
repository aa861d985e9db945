//! One file over HTTP, which takes its name only once its checksum is right.

use std::io::{self, ErrorKind, Read, Seek};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use frnet_io::PendingFile;
use indicatif::ProgressStyle;
use sha2::{Digest, Sha256};
use ureq::Agent;
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};

use crate::console::progress_bar;
use crate::interrupt;

const ATTEMPTS: u32 = 3;
const PAUSE: Duration = Duration::from_millis(500);
const LONGEST_SILENCE: Option<Duration> = Some(Duration::from_secs(30));
/// Several times the largest released file, so that a faulty server cannot fill the disk.
const MAX_BYTES: u64 = 256 << 20;
/// Small enough that Ctrl-C and the progress bar stay prompt on a slow link.
const CHUNK_BYTES: usize = 64 << 10;

pub fn fetch(url: &str, expected_sha256: &str, path: &Path) -> Result<()> {
    let agent = agent(url)?;
    let mut attempt = 1;
    let pending = loop {
        match receive(&agent, url, path) {
            Err(error) if attempt < ATTEMPTS && error.downcast_ref().is_some_and(is_transient) => {
                interrupt::check()?;
                log::warn!("{error}; trying again");
                std::thread::sleep(PAUSE * attempt);
                attempt += 1;
            }
            outcome => break outcome?,
        }
    };
    pending.file().rewind()?;
    let found = sha256(pending.file())?;
    ensure!(found == expected_sha256, "what arrived is another file: its SHA-256 is {found}");
    Ok(pending.commit()?)
}

pub fn sha256(mut contents: impl Read) -> io::Result<String> {
    let mut hasher = Sha256::new();
    io::copy(&mut contents, &mut hasher)?;
    Ok(format!("{:x}", hasher.finalize()))
}

fn is_transient(error: &ureq::Error) -> bool {
    match error {
        ureq::Error::StatusCode(status) => matches!(status, 408 | 429 | 500..),
        // A certificate that is not trusted arrives as invalid data.
        ureq::Error::Io(error) => error.kind() != ErrorKind::InvalidData,
        other => matches!(other, ureq::Error::Timeout(_)),
    }
}

fn agent(url: &str) -> Result<Agent> {
    let uri: ureq::http::Uri = url.parse().unwrap_or_default();
    ensure!(
        matches!(uri.scheme_str(), Some("http" | "https")),
        "HF_ENDPOINT must be an address that starts with https:// or http://"
    );
    // The provider with post-quantum algorithms needs CMake to build, and the files are public.
    #[allow(deprecated)]
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .root_certs(trusted_roots()?);
    let mut config = Agent::config_builder()
        .tls_config(tls.build())
        .user_agent(concat!("frnet/", env!("CARGO_PKG_VERSION")))
        .timeout_resolve(LONGEST_SILENCE)
        .timeout_connect(LONGEST_SILENCE)
        .timeout_per_read(LONGEST_SILENCE);
    // Through a proxy, these names would mean the proxy's machine and not ours.
    if matches!(uri.host(), Some("localhost" | "127.0.0.1" | "[::1]")) {
        config = config.proxy(None);
    }
    Ok(config.build().into())
}

/// Mozilla's, unless SSL_CERT_FILE names others, as it does behind a proxy that inspects TLS.
fn trusted_roots() -> Result<RootCerts> {
    let Some(path) = std::env::var_os("SSL_CERT_FILE").filter(|path| !path.is_empty()) else {
        return Ok(RootCerts::WebPki);
    };
    let pem = std::fs::read(&path)
        .with_context(|| format!("cannot read {}, which SSL_CERT_FILE names", path.display()))?;
    let certificates = parse_pem(&pem).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    });
    Ok(RootCerts::Specific(Arc::new(certificates.collect())))
}

fn receive(agent: &Agent, url: &str, path: &Path) -> Result<PendingFile> {
    let body = agent.get(url).call()?.into_body();
    frnet_io::remove_abandoned_files(path.parent().unwrap_or(path));
    let mut pending = PendingFile::create(path)?;
    let style = "{prefix} {wide_bar} {bytes}/{total_bytes}, {bytes_per_sec}";
    let bar = progress_bar(body.content_length().unwrap_or(0), "bytes")
        .with_style(ProgressStyle::with_template(style)?)
        .with_prefix(path.file_name().unwrap_or_default().display().to_string());
    let mut reader = bar.wrap_read(body.into_with_config().limit(MAX_BYTES).reader());
    let mut chunk = vec![0; CHUNK_BYTES];
    loop {
        interrupt::check()?;
        let length = reader.read(&mut chunk).map_err(ureq::Error::from)?;
        if length == 0 {
            return Ok(pending);
        }
        pending.append(&chunk[..length])?;
    }
}
