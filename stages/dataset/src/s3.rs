//! Reaching S3: where the credentials come from, and listings that the client would refuse.

use std::path::PathBuf;
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use configparser::ini::Ini;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use object_store::path::Path;
use object_store::{Certificate, ClientOptions, RetryConfig};
use smart_core::Error;

use crate::certificates::{authorities, final_if_untrusted};
use crate::error::bad_location;
use crate::xml::rewritten;

/// What to tell a user who has no credentials.
pub(crate) const NO_CREDENTIALS: &str = "no credentials were found; set AWS_ACCESS_KEY_ID and \
     AWS_SECRET_ACCESS_KEY, or AWS_PROFILE to a profile in ~/.aws";
const SECRETS: [(Key, &str); 3] = [
    (Key::SecretAccessKey, "AWS_SECRET_ACCESS_KEY"),
    (Key::AccessKeyId, "AWS_ACCESS_KEY_ID"),
    (Key::Token, "AWS_SESSION_TOKEN"),
];
/// On a machine that has a metadata service, it answers within milliseconds.
const METADATA_PATIENCE: Duration = Duration::from_secs(1);

static ACCESS: OnceLock<Result<Access, Error>> = OnceLock::new();
static PROFILE: LazyLock<Profile> = LazyLock::new(Profile::read);

struct Access {
    builder: AmazonS3Builder,
    /// Whether requests go unsigned for the lack of credentials.
    is_anonymous: bool,
}

/// A client's settings, but for the bucket. They are looked for once.
pub(crate) fn builder(runtime: &tokio::runtime::Runtime) -> Result<AmazonS3Builder, Error> {
    let access = ACCESS.get_or_init(|| access(runtime)).as_ref().map_err(Error::clone)?;
    let bundle = variable("AWS_CA_BUNDLE").or_else(|| PROFILE.get("ca_bundle"));
    let trusted = bundle.map_or(Ok(Vec::new()), |path| authorities(&path))?;
    Ok(access.builder.clone().with_http_connector(Connector { trusted }))
}

pub(crate) fn is_anonymous() -> bool {
    matches!(ACCESS.get(), Some(Ok(Access { is_anonymous: true, .. })))
}

/// Puts their variables' names in place of the credentials in a server's answer.
pub(crate) fn redacted(text: String) -> String {
    let Some(Ok(Access { builder, .. })) = ACCESS.get() else { return text };
    let secrets =
        SECRETS.iter().filter_map(|(key, name)| Some((builder.get_config_value(key)?, name)));
    let secrets = secrets.filter(|(secret, _)| secret.len() > 3);
    secrets.fold(text, |text, (secret, name)| text.replace(&secret, &format!("${name}")))
}

/// In the order of the AWS tools: variables, a profile, and the machine's role.
fn access(runtime: &tokio::runtime::Runtime) -> Result<Access, Error> {
    let mut builder = AmazonS3Builder::from_env();
    let has = |builder: &AmazonS3Builder, keys: &[Key]| {
        keys.iter().any(|key| builder.get_config_value(key).is_some())
    };
    for (key, name) in [(Key::Region, "region"), (Key::Endpoint, "endpoint_url")] {
        if let Some(value) = PROFILE.get(name).filter(|_| !has(&builder, &[key])) {
            builder = builder.with_config(key, value);
        }
    }
    let of_variables = [
        Key::AccessKeyId,
        Key::SecretAccessKey,
        Key::WebIdentityTokenFile,
        Key::ContainerCredentialsRelativeUri,
        Key::ContainerCredentialsFullUri,
    ];
    let endpoint = builder.get_config_value(&Key::Endpoint).unwrap_or_default();
    if endpoint.starts_with("http:") && !is_on("AWS_ALLOW_HTTP") {
        return Err(Error::bad_input(
            "the endpoint is not encrypted; set AWS_ALLOW_HTTP=true to use it",
        ));
    }
    if has(&builder, &[Key::AccessKeyId]) != has(&builder, &[Key::SecretAccessKey]) {
        return Err(Error::bad_input(
            "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither",
        ));
    }
    if has(&builder, &of_variables) || is_on("AWS_SKIP_SIGNATURE") {
        return Ok(Access { builder, is_anonymous: false });
    }

    for (key, name) in SECRETS {
        if let Some(value) = PROFILE.get(&name.to_lowercase()) {
            builder = builder.with_config(key, value);
        }
    }
    if has(&builder, &[Key::AccessKeyId]) {
        return Ok(Access { builder, is_anonymous: false });
    }
    if let Some(name) = variable("AWS_PROFILE") {
        return Err(Error::bad_input(format!(
            "AWS_PROFILE is {name}, but ~/.aws has no keys for it. Set AWS_ACCESS_KEY_ID and \
             AWS_SECRET_ACCESS_KEY; for single sign-on or a role, `aws configure \
             export-credentials --format env` prints them"
        )));
    }

    if let Some(endpoint) = variable("AWS_EC2_METADATA_SERVICE_ENDPOINT") {
        builder = builder.with_metadata_endpoint(endpoint.trim_end_matches('/'));
    }
    let is_anonymous = is_on("AWS_EC2_METADATA_DISABLED") || !runtime.block_on(has_role(&builder));
    if is_anonymous {
        log::warn!("for S3, {NO_CREDENTIALS}. Without them only a public bucket can be read");
    }
    Ok(Access { builder: builder.with_skip_signature(is_anonymous), is_anonymous })
}

async fn has_role(builder: &AmazonS3Builder) -> bool {
    let once = RetryConfig { max_retries: 0, ..RetryConfig::default() };
    let Ok(client) = builder.clone().with_bucket_name("any").with_retry(once).build() else {
        return false;
    };
    let asked = tokio::time::timeout(METADATA_PATIENCE, client.credentials().get_credential());
    matches!(asked.await, Ok(Ok(_)))
}

/// One profile's sections in `~/.aws/credentials` and `~/.aws/config`.
struct Profile([(Ini, String); 2]);

impl Profile {
    fn read() -> Self {
        let name = variable("AWS_PROFILE").unwrap_or_else(|| "default".to_owned());
        let file = |named_by: &str, usual: &str| {
            let in_home = || Some(std::env::home_dir()?.join(".aws").join(usual));
            let path = variable(named_by).map(PathBuf::from).or_else(in_home).unwrap_or_default();
            let mut ini = Ini::new_cs();
            if let Some(Err(error)) = path.is_file().then(|| ini.load(&path)) {
                log::warn!("{}: {error}", path.display());
            }
            ini
        };
        let in_config = if name == "default" { name.clone() } else { format!("profile {name}") };
        Self([
            (file("AWS_SHARED_CREDENTIALS_FILE", "credentials"), name),
            (file("AWS_CONFIG_FILE", "config"), in_config),
        ])
    }

    fn get(&self, key: &str) -> Option<String> {
        self.0.iter().find_map(|(file, section)| {
            file.get(section, key).or_else(|| file.get(section, &key.to_uppercase()))
        })
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_on(name: &str) -> bool {
    variable(name).is_some_and(|value| ["1", "true", "yes", "on"].contains(&&*value.to_lowercase()))
}

#[derive(Debug)]
struct Connector {
    /// The authorities besides the system's.
    trusted: Vec<Certificate>,
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let mut options = options.clone();
        for certificate in &self.trusted {
            options = options.with_root_certificate(certificate.clone());
        }
        Ok(HttpClient::new(Listings(ReqwestConnector::default().connect(&options)?)))
    }
}

/// Stands before each part of a key that no path may have: an empty one, `.` or `..`.
const ODD_PART: &str = "\u{e000}";

/// Whether a name from a listing stands for a key that cannot be requested.
pub(crate) fn is_odd(name: &str) -> bool {
    name.contains(ODD_PART)
}

/// Refuses a URL from [`Store::list_inputs`](crate::Store::list_inputs) that cannot be requested.
pub fn check_key(url: &str) -> Result<(), Error> {
    if !is_odd(url) {
        return Ok(());
    }
    let cause = "a key with `//`, `/./` or `/../` cannot be read; rename it with `aws s3 mv`";
    Err(bad_location(url.replace(ODD_PART, ""), cause))
}

/// Tidies listings before the client parses them. It fails a whole page on one key that is no path,
/// and takes a folder's marker for a file.
#[derive(Debug)]
struct Listings(HttpClient);

#[async_trait::async_trait]
impl HttpService for Listings {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let is_listing = request.uri().query().is_some_and(|query| query.contains("list-type=2"));
        let response = self.0.execute(request).await.map_err(final_if_untrusted)?;
        if !(is_listing && response.status().is_success()) {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        let page = tidied(&String::from_utf8_lossy(&body.bytes().await?));
        Ok(HttpResponse::from_parts(head, page.into()))
    }
}

fn tidied(page: &str) -> String {
    let page =
        rewritten(page, "Contents", "Key", |key| (!key.ends_with('/')).then(|| as_path(key)));
    rewritten(&page, "CommonPrefixes", "Prefix", |prefix| {
        Path::parse(prefix).is_ok().then(|| prefix.to_owned())
    })
}

fn as_path(key: &str) -> String {
    let mut parts = Vec::new();
    for part in key.split('/') {
        let mark = if ["", ".", ".."].contains(&part) { ODD_PART } else { "" };
        parts.push(format!("{mark}{}", part.replace(|c: char| c.is_ascii_control(), ODD_PART)));
    }
    parts.join("/")
}
