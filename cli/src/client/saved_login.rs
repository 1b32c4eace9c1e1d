//! The tokens of `writ login`, in a file that only their owner can read.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{Seek, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use miette::{IntoDiagnostic, Result, WrapErr, miette};
use serde::{Deserialize, Serialize};
use writ_domain::access::Audience;
use writ_domain::digest::Digest;
use writ_domain::json;
use writ_engine::sign_on::TokenReply;

/// A token is renewed this long before it expires, or halfway through a short life.
const RENEWAL_MARGIN: SignedDuration = SignedDuration::from_secs(60);

/// One sign-in's tokens.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedLogin {
    pub access_token: String,
    pub refresh_token: Option<String>,
    usable_until: Timestamp,
}

impl From<TokenReply> for SavedLogin {
    fn from(TokenReply { access_token, refresh_token, expires_in, .. }: TokenReply) -> Self {
        let life = SignedDuration::from_secs(expires_in);
        let margin =
            refresh_token.as_ref().map(|_| RENEWAL_MARGIN.min(life / 2)).unwrap_or_default();
        let usable_until = Timestamp::now().checked_add(life - margin).unwrap_or_default();
        Self { access_token, refresh_token, usable_until }
    }
}

/// Where the sign-in for one gateway and audience is kept.
pub struct LoginFile {
    path: PathBuf,
    audience: Audience,
}

impl LoginFile {
    pub fn of(gateway: &str, audience: Audience) -> Result<Self> {
        let folder =
            |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let config = folder("XDG_CONFIG_HOME").or_else(|| Some(folder("HOME")?.join(".config")));
        let config = config.ok_or_else(|| miette!("neither HOME nor XDG_CONFIG_HOME is set"))?;
        let name = Digest::of_parts([gateway, &json::to_text(&audience)]);
        Ok(Self { path: config.join(format!("writ/login-{:.16}.json", name.as_str())), audience })
    }

    /// The command that signs in for an audience.
    pub fn command(audience: Audience) -> &'static str {
        match audience {
            Audience::Api => "writ login",
            Audience::Mcp => "writ login --mcp",
        }
    }

    pub fn exists(&self) -> bool {
        self.path.metadata().is_ok_and(|file| file.len() > 0)
    }

    /// A token that can be used now. `renew` turns a refresh token into the next tokens.
    pub async fn access_token(
        &self,
        renew: impl AsyncFnOnce(String) -> Result<TokenReply>,
    ) -> Result<String> {
        let ended = || {
            format!(
                "your sign-in could not be renewed; run `{}` to sign in again",
                Self::command(self.audience)
            )
        };
        let (file, saved) = self.lock().await?;
        let saved = saved.ok_or_else(|| miette!(ended()))?;
        if Timestamp::now() < saved.usable_until {
            return Ok(saved.access_token);
        }
        let refresh_token = saved.refresh_token.ok_or_else(|| miette!(ended()))?;
        let renewed = SavedLogin::from(renew(refresh_token).await.wrap_err_with(ended)?);
        self.write(file, Some(&renewed))?;
        Ok(renewed.access_token)
    }

    /// Saves a sign-in or none, and gives the one that was there.
    pub async fn replace(&self, login: Option<&SavedLogin>) -> Result<Option<SavedLogin>> {
        let (file, before) = self.lock().await?;
        self.write(file, login)?;
        Ok(before)
    }

    /// Reads the file under its lock. Two commands that used one refresh token would end the sign-in.
    async fn lock(&self) -> Result<(File, Option<SavedLogin>)> {
        let path = self.path.clone();
        let open = move || -> std::io::Result<_> {
            DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(&path))?;
            let mut options = OpenOptions::new();
            let file = options.read(true).write(true).create(true).mode(0o600).open(&path)?;
            file.lock()?;
            let saved = serde_json::from_str(&std::io::read_to_string(&file)?).ok();
            Ok((file, saved))
        };
        let opened = tokio::task::spawn_blocking(open).await.into_diagnostic()?;
        opened.into_diagnostic().wrap_err_with(|| format!("cannot open {}", self.path.display()))
    }

    fn write(&self, mut file: File, login: Option<&SavedLogin>) -> Result<()> {
        let text = login.map(json::to_text).unwrap_or_default();
        // The file is truncated last, since a command that saw it empty meanwhile would think that nobody is signed in.
        let written = file.rewind().and_then(|()| file.write_all(text.as_bytes()));
        let written = written.and_then(|()| file.set_len(text.len() as u64));
        written.into_diagnostic().wrap_err_with(|| format!("cannot write {}", self.path.display()))
    }
}
