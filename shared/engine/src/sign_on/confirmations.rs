//! Asking issuers again about the people who have signed in, so that removal there reaches Writ.
//!
//! A parked call or a vote may wait for days with nobody present, so the sweep asks, by the refresh
//! token that the provider gave at sign-in.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use jiff::SignedDuration;
use secrecy::SecretString;
use writ_domain::id::MemberId;
use writ_domain::issuer::Profile;

use super::admissions::{Admissions, Vouched};
use super::providers::Providers;
use crate::Result;
use crate::base::Base;
use crate::config::StoredIssuer;
use crate::identity::{Member, Renewal};
use crate::ports::{Index, Key, Outbound, Stamp};
use crate::runtime::{Clock, Deadline, Tasks};
use crate::secrets::Sealer;
use crate::storage::Storage;
use crate::storage::layout::{self, Sharded};

/// How often an issuer is asked. It leaves forty minutes of the hour for a provider that is down.
const INTERVAL: SignedDuration = SignedDuration::from_mins(20);
/// How long the process that asks has to itself, and so how soon a failure is tried again.
const RETRY_TIME: SignedDuration = SignedDuration::from_mins(2);
/// A sweep starts to ask only for this long, since each answer may take most of a request's time.
const TIME_TO_START: Duration = Duration::from_secs(8);
const MAX_AT_ONCE: usize = 32;
const MAX_PER_SHARD: usize = 500;

/// Keeps what Writ knows of people in step with their issuers.
pub(crate) struct Confirmations {
    pub(super) providers: Providers,
    pub(super) admissions: Admissions,
    sealer: Arc<Sealer>,
    storage: Arc<Storage>,
    tasks: Arc<Tasks>,
    clock: Arc<Clock>,
}

impl Confirmations {
    pub fn new(base: &Base, outbound: &Arc<dyn Outbound>) -> Self {
        let Base { sealer, storage, tasks, clock, .. } = base.clone();
        let (providers, admissions) = (Providers::new(base, outbound), Admissions::new(base));
        Self { providers, admissions, sealer, storage, tasks, clock }
    }

    /// Asks about the members that are due.
    pub async fn sweep(self: &Arc<Self>) -> Result<()> {
        let (until, now) =
            (Deadline::after(TIME_TO_START), Some(layout::due_time(self.clock.now())));
        let due =
            self.storage.scan_index(Index::Due, Sharded::due_members(), now, MAX_PER_SHARD).await?;
        let keys = stream::iter(due).map(|entry| entry.key);
        keys.for_each_concurrent(MAX_AT_ONCE, |key| async move {
            if !until.has_passed() {
                self.confirm_if_due(key).await;
            }
        })
        .await;
        Ok(())
    }

    /// Tries whether each issuer can be used, and gives the results by name.
    pub async fn try_issuers(&self) -> Result<Vec<(String, Result<()>)>> {
        let issuers = StoredIssuer::all(&self.storage).await?;
        let tried = join_all(issuers.iter().map(|issuer| self.providers.try_issuer(issuer))).await;
        Ok(issuers.into_iter().map(|issuer| issuer.name).zip(tried).collect())
    }

    /// Reads a member, after asking its issuer if that is due. If the issuer cannot be asked, the
    /// member stays as it was last confirmed.
    pub(super) async fn current(self: &Arc<Self>, id: MemberId) -> Result<Option<Member>> {
        self.confirm_if_due(layout::member(id)).await;
        Ok(Member::load(&self.storage, id).await?.map(|(member, _)| member))
    }

    /// Asks the issuer now. A new sign-in replaces the refresh token, which would hide that the issuer
    /// had revoked it, and with it all that came from earlier sign-ins.
    pub(super) async fn confirm_early(&self, id: MemberId) -> Result<()> {
        let Some((mut member, stamp)) = Member::load(&self.storage, id).await? else {
            return Ok(());
        };
        let now = self.clock.now();
        // One that is due sooner may be in another process's hands.
        if let Some(renewal) = member.renewal.as_mut().filter(|it| it.due > now + RETRY_TIME) {
            renewal.due = now;
        }
        self.confirm(member, stamp).await
    }

    /// The stored form of a provider's refresh token, which is next used after the usual time.
    pub(super) async fn renewal(&self, id: MemberId, token: &SecretString) -> Result<Renewal> {
        let key = self.sealer.key_or_last().await?;
        let sealed = key.seal(&context(id), token, self.clock.random());
        Ok(Renewal { sealed, due: self.clock.now() + INTERVAL })
    }

    /// Asks the issuer about the member at `key`, if that is due. It runs to its end even if its
    /// caller hangs up, or a rotated refresh token would be lost.
    async fn confirm_if_due(self: &Arc<Self>, key: Key) {
        let this = self.clone();
        let work = async move {
            match this.storage.load(&key).await? {
                Some((member, stamp)) => this.confirm(member, stamp).await,
                None => Ok(()),
            }
        };
        if let Err(error) = self.tasks.run(Deadline::of_request(), work).await {
            tracing::warn!(cause = error.cause(), "an issuer could not be asked about a member");
        }
    }

    #[crate::boxed]
    async fn confirm(&self, mut member: Member, stamp: Stamp) -> Result<()> {
        let now = self.clock.now();
        let Some(Renewal { sealed, .. }) = member.renewal.take_if(|it| it.due <= now) else {
            return Ok(());
        };
        let issuer = StoredIssuer::load(&self.storage, &member.issuer).await?;
        let issuer = issuer.filter(|it| it.id == member.issuer_id && it.issuer.client_id.is_some());
        let Some(issuer) = issuer.filter(|_| now < member.kept_until) else {
            return self.admissions.update(&member, stamp, None).await;
        };
        let token = self.sealer.key().await?.open(&context(member.id), &sealed);
        let Ok(token) = token else { return self.admissions.update(&member, stamp, None).await };
        // Only one process may use a refresh token, since a provider takes a second use for theft.
        let lease = |renewal| Some(Renewal { due: now + RETRY_TIME, ..renewal });
        member.renewal = lease(Renewal { sealed, due: now });
        let Some(mut stamp) = self.save(&member, stamp).await? else { return Ok(()) };
        let Some(tokens) = self.providers.refresh(&issuer, &token).await? else {
            return self.admissions.update(&member, stamp, None).await;
        };
        let renewal =
            self.renewal(member.id, tokens.refresh_token.as_ref().unwrap_or(&token)).await?;
        if tokens.refresh_token.is_some() {
            member.renewal = lease(renewal.clone());
            let Some(saved) = self.save(&member, stamp).await? else { return Ok(()) };
            stamp = saved;
        }
        let subject = member.subject.clone();
        let claims =
            self.providers.claims(&issuer, subject.as_deref().unwrap_or_default(), &tokens).await?;
        let profile = Profile::read(&issuer.issuer, &claims).ok();
        let profile = profile.filter(|profile| profile.principal == member.profile.principal);
        let vouched = profile.map(|profile| Vouched { issuer: &issuer, subject, profile, at: now });
        member.renewal = Some(renewal);
        self.admissions.update(&member, stamp, vouched.as_ref()).await
    }

    async fn save(&self, member: &Member, stamp: Stamp) -> Result<Option<Stamp>> {
        let write = member.write(&self.storage, Some(stamp));
        Ok(self.storage.commit(vec![write], Deadline::start()).await?.stamp())
    }
}

/// What a refresh token is sealed to, so that it opens for no other member.
fn context(id: MemberId) -> String {
    format!("issuer's refresh token\n{id}")
}
