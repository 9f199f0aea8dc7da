//! The keys, certificates and tokens of one cluster, and the kubeconfigs that carry them.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose,
    PKCS_ECDSA_P256_SHA256,
};
use ring::rand::SystemRandom;
use serde_json::json;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::error::{Error, cannot};

pub(crate) const AUTHORITY: &str = "ca.crt";
pub(crate) const SERVING_CERTIFICATE: &str = "apiserver.crt";
pub(crate) const SERVING_KEY: &str = "apiserver.key";
pub(crate) const SIGNING_KEY: &str = "service-accounts.key";
pub(crate) const VERIFYING_KEY: &str = "service-accounts.pub";
pub(crate) const TOKENS: &str = "tokens.csv";

pub(crate) struct Credentials {
    pub admin_token: String,
    pub tls: TlsConfig,
}

impl Credentials {
    /// Writes the files named above into `dir`. The keys are elliptic because RSA ones take long to make.
    pub fn generate(dir: &Path) -> Result<Self, Error> {
        Self::try_generate(dir).map_err(cannot("make the cluster's keys"))
    }

    fn try_generate(dir: &Path) -> Result<Self, Box<dyn std::error::Error>> {
        let new_key = || KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256);
        let mut authority = CertificateParams::default();
        authority.distinguished_name.push(DnType::CommonName, "closeranks-lab");
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let authority = CertifiedIssuer::self_signed(authority, new_key()?)?;

        let (serving_key, signing_key) = (new_key()?, new_key()?);
        let names = ["127.0.0.1".to_owned(), "localhost".to_owned()];
        let serving = CertificateParams::new(names)?.signed_by(&serving_key, &authority)?;
        let random = ring::rand::generate::<[u8; 16]>(&SystemRandom::new()).map_err(|_| "no source of randomness")?;
        let admin_token = hex(&random.expose());

        for (name, content) in [
            (AUTHORITY, authority.pem()),
            (SERVING_CERTIFICATE, serving.pem()),
            (SERVING_KEY, serving_key.serialize_pem()),
            (SIGNING_KEY, signing_key.serialize_pem()),
            (VERIFYING_KEY, signing_key.public_key_pem()),
            (TOKENS, format!("{admin_token},admin,admin,system:masters\n")),
        ] {
            fs::write(dir.join(name), content)?;
        }
        let roots = RootCerts::new_with_certs(&[Certificate::from_der(authority.der()).to_owned()]);
        Ok(Self { admin_token, tls: tls_config(roots) })
    }
}

/// Writes a new kubeconfig into the cluster's folder. With no token it is for a plain-HTTP server.
pub(crate) fn write_kubeconfig(dir: &Path, user: &str, server: &str, token: Option<&str>) -> Result<PathBuf, Error> {
    let (cluster, login) = match token {
        Some(token) => (
            json!({"server": server, "certificate-authority": dir.join(AUTHORITY).to_string_lossy()}),
            json!({"token": token}),
        ),
        None => (json!({"server": server}), json!({})),
    };
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "lab", "cluster": cluster}],
        "users": [{"name": user, "user": login}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": user, "namespace": "default"}}],
        "current-context": "lab",
    });
    let path = new_file(dir, user, ".kubeconfig")?;
    fs::write(&path, format!("{config:#}")).map_err(cannot(format!("write {path:?}")))?;
    Ok(path)
}

/// An empty file in `dir` under a name of its own.
pub(crate) fn new_file(dir: &Path, stem: &str, suffix: &str) -> Result<PathBuf, Error> {
    let file =
        tempfile::Builder::new().prefix(&format!("{stem}-")).suffix(suffix).disable_cleanup(true).tempfile_in(dir);
    Ok(file.map_err(cannot(format!("create a file in {dir:?}")))?.path().to_owned())
}

pub(crate) fn tls_config(roots: RootCerts) -> TlsConfig {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but it is the workspace's one provider")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    TlsConfig::builder().unversioned_rustls_crypto_provider(provider).root_certs(roots).build()
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
