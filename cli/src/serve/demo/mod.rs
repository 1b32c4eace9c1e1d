//! `writ serve --demo`: a shop to act on, and a gateway set up for it through the public API.

mod api;
mod issuer;
mod shop;
mod tour;

use std::net::{Ipv4Addr, SocketAddr};

use axum::Router;
use miette::{IntoDiagnostic, Result, bail, miette};
use reqwest::Method;
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;
use writ_domain::address::EgressRule;
use writ_domain::id::token;
use writ_engine::Settings;
use writ_engine::ports::{Clock, SystemClock, SystemKey, Vault};
use writ_engine::services::ApproveServices;
use writ_local::DataFolder;
use writ_server::Listener;

use self::api::Api;

/// Marks a data folder as the demo's.
const SAVED: &str = "demo.json";
/// The gateway's address and the demo's keys, for a shell to load.
const VARIABLES: &str = "keys.env";

/// Lets a restart print the same keys, and find the shop where the actions expect it.
#[derive(Default, Serialize, Deserialize)]
struct Saved {
    shop_port: u16,
    keys: Keys,
}

#[derive(Default, Serialize, Deserialize)]
struct Keys {
    agent: String,
    approver: String,
    operator: String,
    /// An operator who may also vote, so that the whole console is open to it.
    console: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Declarations {
    actions: Vec<Value>,
    approval_policies: Vec<Value>,
    impact_limits: Vec<Value>,
}

pub struct Demo {
    saved: Saved,
    shop: SocketAddr,
    shop_key: String,
}

impl Demo {
    /// Claims a folder that holds no other data, and a port for the shop.
    pub fn prepare(folder: &DataFolder) -> Result<(Self, Listener)> {
        let saved: Saved = match std::fs::read(folder.path().join(SAVED)) {
            Ok(bytes) => serde_json::from_slice(&bytes).unwrap_or_default(),
            Err(_) if folder.has_database() => bail!(
                "{} holds data that is not the demo's; give the demo a folder of its own with --data",
                folder.path().display()
            ),
            Err(_) => Saved::default(),
        };
        let bind = |port| Listener::bind((Ipv4Addr::LOCALHOST, port).into());
        let listener = bind(saved.shop_port).or_else(|_| bind(0)).into_diagnostic()?;
        let demo = Self { saved, shop: listener.address, shop_key: token(&[SystemClock.random()]) };
        demo.save(folder)?;
        Ok((demo, listener))
    }

    /// The shop, and beside it the issuer with which people sign in to the gateway.
    pub fn router(&self, gateway: &Settings) -> Result<Router> {
        let redirect_uri = gateway.server().map(|server| server.redirect_uri(issuer::NAME));
        let issuer = issuer::router(&format!("http://{}", self.shop), redirect_uri)?;
        Ok(shop::router(&self.shop_key).merge(issuer))
    }

    pub fn egress(&self) -> EgressRule {
        EgressRule::Address(self.shop.ip(), self.shop.port())
    }

    /// Adds whatever is missing, keeps what the user has changed, and returns the text to print.
    pub async fn set_up(
        mut self,
        folder: &DataFolder,
        vault: &dyn Vault,
        url: &Url,
        services: &ApproveServices,
    ) -> Result<String> {
        let api = Api::new(url)?;
        let root = vault.system(SystemKey::Root).await.into_diagnostic()?;
        self.make_keys(&api, root.expose_secret()).await?;
        let shop = format!("http://{}", self.shop);
        let shop_moved = self.saved.shop_port != self.shop.port();
        let (root, path) = (root.expose_secret(), format!("issuers/{}", issuer::NAME));
        if shop_moved || api.get(root, &path).await?.is_none() {
            api.call(root, Method::PUT, &path, Some(&issuer::declaration(&shop))).await?;
        }
        self.declare(&api, &shop, shop_moved).await?;
        self.saved.shop_port = self.shop.port();
        self.save(folder)?;
        let waiting = self.waiting_refund(&api, shop_moved).await?;
        let origin = url.origin().ascii_serialization();
        let waiting = waiting.as_ref().and_then(Value::as_str);
        let link = self.console_link(services, waiting).await.into_diagnostic()?;
        let keys = &self.saved.keys;
        folder.write(VARIABLES, tour::variables(&origin, keys).as_bytes()).into_diagnostic()?;
        Ok(tour::tour(&origin, &shop, keys, &folder.path().join(VARIABLES), waiting, &link))
    }

    async fn console_link(
        &self,
        services: &ApproveServices,
        waiting: Option<&str>,
    ) -> writ_engine::Result<String> {
        let caller =
            services.authenticator.authenticate(&self.saved.keys.console, None).await?.caller()?;
        let page = waiting.map_or("/console".into(), |id| format!("/console/approvals/{id}"));
        writ_api::console_link(services, &caller, &page).await
    }

    async fn make_keys(&mut self, api: &Api, root: &str) -> Result<()> {
        let Keys { agent, approver, operator, console } = &mut self.saved.keys;
        for (key, name, role, scopes, groups) in [
            (agent, "agent", "agent", &[][..], &[][..]),
            (approver, "approver", "approver", &[], &["finance"]),
            (operator, "operator", "operator", &["actions:govern"], &[]),
            (console, "console", "operator", &["approvals:decide"], &["finance"]),
        ] {
            if api.get(key, "auth/identity").await?.is_none() {
                let wanted = json!({"name": format!("demo-{name}"), "role": role, "scopes": scopes, "groups": groups});
                let made = api.post(root, "keys", &wanted).await?.unwrap_or_default();
                *key =
                    made["key"].as_str().ok_or_else(|| miette!("no {name} key was made"))?.into();
            }
        }
        Ok(())
    }

    async fn declare(&self, api: &Api, shop: &str, shop_moved: bool) -> Result<()> {
        let operator = &self.saved.keys.operator;
        let secret = json!({"value": self.shop_key, "description": "The demo shop's API key"});
        api.call(operator, Method::PUT, "secrets/SHOP_KEY", Some(&secret)).await?;

        let declarations = include_str!("declarations.json").replace("$SHOP", shop);
        let declared: Declarations = serde_json::from_str(&declarations).into_diagnostic()?;
        for action in &declared.actions {
            if api.post(operator, "actions", action).await?.is_none() && shop_moved {
                let path = format!("actions/{}", action["name"].as_str().unwrap_or_default());
                api.call(operator, Method::PATCH, &path, Some(action)).await?;
            }
        }
        // Rules are made once, since they rest on actions and keys that the user may since have changed.
        if self.saved.shop_port != 0 {
            return Ok(());
        }
        for policy in &declared.approval_policies {
            api.post(operator, "approval-policies", policy).await?;
        }
        for limit in &declared.impact_limits {
            api.post(operator, "impact-limits", limit).await?;
        }
        Ok(())
    }

    /// The id of an approval to try. One left from before is no use once the shop has moved.
    async fn waiting_refund(&self, api: &Api, shop_moved: bool) -> Result<Option<Value>> {
        let Keys { agent, approver, .. } = &self.saved.keys;
        let pending = api.get(approver, "approvals?status=pending").await?.unwrap_or_default();
        if let Some(id) = pending.pointer("/0/id").filter(|_| !shop_moved) {
            return Ok(Some(id.clone()));
        }
        let refund = json!({"input": {"order": "1002", "amount": 2500}});
        let call = api.post(agent, "actions/refund-order/invoke", &refund).await?;
        Ok(call.map(|call| call["approvalId"].clone()))
    }

    fn save(&self, folder: &DataFolder) -> Result<()> {
        folder.write(SAVED, &serde_json::to_vec(&self.saved).into_diagnostic()?).into_diagnostic()
    }
}
