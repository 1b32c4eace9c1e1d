//! The shop as an OAuth provider: its access tokens expire, and each refresh token works once.

use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Promise;
use super::network::{Exchange, Host, secret};
use super::process::SKEW;
use super::shop::{HOST, Shop};
use super::world::{World, seconds};
use crate::merged;

/// The host of its sign-in page and token URL.
pub const AUTH_HOST: &str = "auth.test";
/// How long the process that refreshes a token has the connection to itself.
const LEASE: Duration = seconds(10);

/// The provider's grants, and each use of their access tokens.
pub struct OAuthProvider {
    /// How long an access token lasts.
    pub lifetime: Duration,
    /// Whether a second use of a refresh token ends its whole grant.
    is_strict: bool,
    pub grants: Mutex<Vec<Grant>>,
    pub uses: Mutex<Vec<Use>>,
}

/// One end user's consent.
pub struct Grant {
    pub end_user: usize,
    /// Each pair of tokens that it has given. Only the last refresh token works.
    pairs: Vec<Pair>,
    /// Whether one of its refresh tokens has been answered with `invalid_grant`.
    pub was_refused: bool,
}

struct Pair {
    issued: Duration,
    /// Whether the provider has ended its access token early.
    is_withdrawn: bool,
    /// The deadline of the refresh that was answered with it, unless that answer was lost.
    answered_by: Option<Duration>,
    first_used: Option<Duration>,
}

/// A request that carried an access token.
#[derive(Debug)]
pub struct Use {
    /// The id of the call that it sent or read back.
    pub id: String,
    pub grant: usize,
    pub is_write: bool,
}

impl OAuthProvider {
    pub fn draw(world: &World) -> Self {
        let (lifetime, is_strict) = (seconds(world.draw(5..60)), world.chance(0.5));
        Self { lifetime, is_strict, grants: Mutex::default(), uses: Mutex::default() }
    }

    /// Makes a grant, and gives its number, which is also the code for its first tokens.
    pub fn consent(&self, world: &World, end_user: usize) -> usize {
        let first =
            Pair { issued: world.now(), is_withdrawn: false, answered_by: None, first_used: None };
        let mut grants = self.grants.lock();
        grants.push(Grant { end_user, pairs: vec![first], was_refused: false });
        grants.len() - 1
    }

    /// The token URL's answer with one of a grant's pairs.
    pub fn tokens(&self, grant: usize, pair: usize) -> Value {
        json!({
            "token_type": "Bearer",
            "access_token": secret(HOST, &format!("access-{grant}-{pair}")),
            "refresh_token": secret(AUTH_HOST, &format!("refresh-{grant}-{pair}")),
            "expires_in": self.lifetime.as_secs(),
        })
    }

    fn refresh(&self, exchange: &Exchange, token: &str) -> (u16, Value) {
        let (world, (number, pair)) = (exchange.world, numbers(token));
        let grant = &mut self.grants.lock()[number];
        let is_spent = pair + 1 < grant.pairs.len();
        if is_spent {
            world.count("accounts: refresh tokens used again after a loss".to_owned());
            check_reuse(exchange, &grant.pairs[pair + 1], token);
        }
        if !exchange.is_taken {
            return (503, json!({"error": "temporarily_unavailable"}));
        }
        if is_spent || (grant.was_refused && self.is_strict) {
            grant.was_refused = true;
            return (400, json!({"error": "invalid_grant", "error_description": token}));
        }
        world.count("accounts: tokens refreshed".to_owned());
        let answered_by = exchange.mishap.is_none().then_some(exchange.deadline);
        grant.pairs.push(Pair {
            issued: world.now(),
            is_withdrawn: false,
            answered_by,
            first_used: None,
        });
        (200, self.tokens(number, pair + 1))
    }

    /// Has the shop serve a request, unless its token is no longer good. The answer repeats the token.
    fn serve_with_token(&self, exchange: &mut Exchange, token: &str) -> (u16, Value) {
        let (world, (number, pair)) = (exchange.world, numbers(token));
        let is_write = exchange.request.body.is_some();
        let id = if is_write { exchange.header("x-invocation") } else { exchange.last_segment() };
        self.uses.lock().push(Use { id: id.to_owned(), grant: number, is_write });
        let grant = &mut self.grants.lock()[number];
        let pair = &mut grant.pairs[pair];
        pair.first_used.get_or_insert(world.now());
        pair.is_withdrawn |= world.chance(0.1);
        let is_good = !pair.is_withdrawn
            && world.now() < pair.issued + self.lifetime
            && !(grant.was_refused && self.is_strict);
        if !is_good {
            world.count("accounts: tokens rejected".to_owned());
            exchange.is_taken = false;
        }
        let (status, body) = Shop.serve(exchange);
        (if is_good { status } else { 401 }, merged(body, json!({"token": token})))
    }
}

impl Host for OAuthProvider {
    fn serve(&self, exchange: &mut Exchange) -> (u16, Value) {
        if exchange.request.url.host_str() == Some(AUTH_HOST) {
            let form = exchange.form();
            return match form.get("refresh_token") {
                Some(token) => self.refresh(exchange, token),
                None => (200, self.tokens(form["code"].parse().unwrap(), 0)),
            };
        }
        match exchange.header("x-token").to_owned() {
            none if none.is_empty() => Shop.serve(exchange),
            token => self.serve_with_token(exchange, &token),
        }
    }
}

/// Requires that a refresh token is used again only because `next`, the pair that it gave, was lost: on
/// its way, or by a process that could not store it and whose lease has ended.
fn check_reuse(exchange: &Exchange, next: &Pair, token: &str) {
    let (world, now) = (exchange.world, exchange.world.now());
    let require = |holds, fault: &str| {
        world.require(holds, Promise::AccountsStayConnected, || {
            format!("{token} was used again {fault}")
        });
    };
    let Some(first_deadline) = next.answered_by else { return };
    require(now + SKEW * 2 >= first_deadline.min(exchange.deadline), "during another's lease");
    require(world.hindered_until() + LEASE >= next.issued, "though nothing hindered its storing");
    require(next.first_used.is_none_or(|at| now <= at + LEASE), "after its successor was in use");
}

/// The numbers of the grant and the pair that a token ends in.
fn numbers(token: &str) -> (usize, usize) {
    let mut numbers = token.rsplit('-').map(|number| number.parse().unwrap());
    let pair = numbers.next().unwrap();
    (numbers.next().unwrap(), pair)
}
