//! `stripe.refund`: refunds part or all of one payment.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Adapter, Fact, Kind, Operation, Preflight, Replies, Stop, TAG, TAG_PLACEHOLDER, Write,
    configure, typed,
};
use crate::backend::encoded;
use crate::fault::Faults;
use crate::fields::{Fields, Read};
use crate::finding::{Finding, Miss};
use crate::id::InvocationId;
use crate::impact::{Impact, ImpactDeclaration, MONEY, is_currency, quantity};
use crate::method::Method;
use crate::rule::{self, refuse};

pub(super) const KIND: Kind = Kind {
    name: "stripe.refund",
    origin: "https://api.stripe.com",
    method: Method::Post,
    headers: &[("stripe-version", "2026-08-26.dahlia")],
    idempotent: true,
    reference: "/id",
    side_effect: "Moves money: refunds input.amount to the payer. It cannot be undone.",
    configure: configure::<Config>,
};

/// Stripe's amounts have at most twelve digits.
const MAX_AMOUNT: u64 = 999_999_999_999;

/// The label of the fact that votes are bound to. Waiting calls are stored with it.
const REFUNDED: &str = "Already refunded";

#[derive(Clone)]
struct Config {
    account: String,
    mode: Mode,
    currency: String,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Test,
    Live,
}

impl Mode {
    fn name(self) -> &'static str {
        if self == Self::Live { "live" } else { "test" }
    }
}

impl Read for Config {
    fn read(fields: &mut Fields) -> Option<Self> {
        let account = fields.required("account", |value| {
            let id = rule::word(6..=255, "_")(value).ok().filter(|id| id.starts_with("acct_"));
            id.ok_or_else(|| refuse("must be a Stripe account's id, which starts with acct_"))
        });
        let mode = fields.required("mode", rule::choice);
        let currency = fields.required("currency", |value| {
            let code = rule::string(value)?.to_ascii_lowercase();
            is_currency(&code)
                .then_some(code)
                .ok_or_else(|| refuse("must be a three-letter currency, such as usd"))
        });
        Some(Self { account: account?, mode: mode?, currency: currency? })
    }
}

/// How Stripe's unit of a currency compares with the minor unit of ISO 4217. The input and the request
/// are in Stripe's unit; impacts, limits, policies and facts are in ISO's.
#[derive(Clone, Copy, PartialEq)]
enum Scale {
    Same,
    /// Stripe leaves out the currency's two decimals.
    Coarser,
    /// Stripe adds two decimals, which must be zero.
    Finer,
}

impl Config {
    fn scale(&self) -> Scale {
        match self.currency.as_str() {
            "mga" => Scale::Coarser,
            "isk" | "ugx" => Scale::Finer,
            _ => Scale::Same,
        }
    }

    /// One of Stripe's amounts, in ISO's minor units.
    fn minor_units(&self, amount: u64) -> u64 {
        match self.scale() {
            Scale::Same => amount,
            Scale::Coarser => amount.saturating_mul(100),
            Scale::Finer => amount.div_ceil(100),
        }
    }

    /// One of Stripe's amounts, as text.
    fn money(&self, amount: u64) -> String {
        quantity(self.minor_units(amount), MONEY, &self.currency)
    }

    /// One of Stripe's amounts, as a fact for the approver.
    fn money_fact(&self, label: &str, amount: u64) -> Fact {
        Fact::money(label, self.minor_units(amount), &self.currency)
    }
}

impl Adapter for Config {
    fn sketch(&self) -> Write {
        let body = "payment_intent={{input.paymentIntent}}&amount={{input.amount}}&reason={{input.reason}}";
        let body = format!("{body}&metadata[{TAG}]={TAG_PLACEHOLDER}");
        Write {
            path: "/v1/refunds".into(),
            content_type: mime::APPLICATION_WWW_FORM_URLENCODED,
            body,
        }
    }

    fn input_schema(&self) -> Value {
        let unit = match self.scale() {
            Scale::Same => "in the currency's minor unit, such as cents".to_owned(),
            _ => format!("as Stripe counts it: 100 is {}", self.money(100)),
        };
        json!({
            "type": "object",
            "properties": {
                "paymentIntent": {
                    "type": "string", "pattern": "^pi_[A-Za-z0-9_]+$", "maxLength": 255,
                    "description": "The id of the PaymentIntent to refund",
                },
                "amount": {
                    "type": "integer", "minimum": 1, "maximum": MAX_AMOUNT,
                    "description": format!("How much to refund, {unit}"),
                },
                "currency": {
                    "type": "string", "enum": [self.currency],
                    "description": "The payment's currency",
                },
                "reason": {
                    "type": "string", "enum": ["duplicate", "fraudulent", "requested_by_customer"],
                    "description": "Why. With fraudulent, Stripe also blocks the card and email",
                },
            },
            "required": ["paymentIntent", "amount", "currency"],
            "additionalProperties": false,
        })
    }

    fn outline(&self) -> ImpactDeclaration {
        ImpactDeclaration::exactly("input.amount", MONEY, &self.currency)
    }

    fn units(&self) -> Option<String> {
        Some(format!("An input.amount of 100 is {}.", self.money(100)))
    }

    fn impact(&self, input: &Value) -> Vec<Impact> {
        let amount = rule::integer(0..=MAX_AMOUNT)(input["amount"].clone()).ok();
        let amount = amount.map(|amount| self.minor_units(amount));
        vec![self.outline().measured(amount), ImpactDeclaration::one_mutation().measured(Some(1))]
    }

    fn operation(&self, input: &Value, id: InvocationId) -> Result<Box<dyn Operation>, Faults> {
        let amount = rule::integer(1..=MAX_AMOUNT)(input["amount"].clone())?;
        if self.scale() == Scale::Finer && !amount.is_multiple_of(100) {
            let message = format!("must be a multiple of 100, which is {}", self.money(100));
            return Err(Faults::one("amount", message));
        }
        Ok(Box::new(NewRefund {
            config: self.clone(),
            input: typed(input)?,
            amount,
            tag: id.to_string(),
        }))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Input {
    payment_intent: String,
    reason: Option<String>,
}

struct NewRefund {
    config: Config,
    input: Input,
    amount: u64,
    tag: String,
}

#[derive(Deserialize)]
struct Account {
    id: String,
}

#[derive(Deserialize)]
struct Payment {
    livemode: bool,
    currency: String,
    status: String,
    amount_received: u64,
    description: Option<String>,
    customer: Option<String>,
}

#[derive(Deserialize)]
struct Refund {
    id: String,
    amount: u64,
    currency: String,
    status: Option<String>,
    failure_reason: Option<String>,
    metadata: Option<HashMap<String, String>>,
}

impl Refund {
    fn came_to_nothing(&self) -> bool {
        matches!(self.status.as_deref(), Some("failed" | "canceled"))
    }
}

#[derive(Deserialize)]
struct Page {
    data: Vec<Refund>,
    has_more: bool,
}

impl NewRefund {
    /// The payment, once it is known to be of the right account, mode and currency. A refund takes
    /// all three from it, and could not be held to them afterwards.
    fn payment(&self, stripe: &Replies) -> Result<Payment, Stop> {
        let Config { account, mode, currency } = &self.config;
        let Account { id } = stripe.get("/v1/account")?;
        if id != *account {
            return Err(Stop::credential(format!(
                "the key belongs to the Stripe account {id:.100}, not {account}"
            )));
        }
        let path = format!("/v1/payment_intents/{}", self.input.payment_intent);
        let payment: Payment = stripe.look_up(&path)?.ok_or_else(|| {
            let message = format!(
                "is not a payment that the key can see; this action is for {} mode",
                mode.name()
            );
            Stop::invalid_input("input.paymentIntent", message)
        })?;
        if payment.livemode != (*mode == Mode::Live) {
            return Err(Stop::credential(format!(
                "the key and the payment are not in {} mode",
                mode.name()
            )));
        }
        if !payment.currency.eq_ignore_ascii_case(currency) {
            let message = format!("is {currency}, but the payment is in {:.10}", payment.currency);
            return Err(Stop::invalid_input("input.currency", message));
        }
        Ok(payment)
    }

    /// Goes through the payment's refunds until `is_wanted` holds for one.
    fn search(
        &self,
        stripe: &Replies,
        mut is_wanted: impl FnMut(&Refund) -> bool,
    ) -> Result<Option<Refund>, Stop> {
        let first = format!("/v1/refunds?payment_intent={}&limit=100", self.input.payment_intent);
        let mut seen = vec![first.clone()];
        loop {
            let Page { data, has_more } = stripe.get(&seen[seen.len() - 1])?;
            let next =
                data.last().map(|last| format!("{first}&starting_after={}", encoded(&last.id)));
            let found = data.into_iter().find(&mut is_wanted);
            match next.filter(|next| found.is_none() && has_more && !seen.contains(next)) {
                Some(next) => seen.push(next),
                None => return Ok(found),
            }
        }
    }

    fn is_tagged(&self, refund: &Refund) -> bool {
        refund.metadata.as_ref().and_then(|all| all.get(TAG)) == Some(&self.tag)
    }
}

impl Operation for NewRefund {
    fn preflight(&self, stripe: &Replies) -> Result<Preflight, Stop> {
        let (payment, Config { account, mode, .. }) = (self.payment(stripe)?, &self.config);
        if payment.status != "succeeded" {
            let message = format!(
                "has the status {:.40}; only a succeeded payment can be refunded",
                payment.status
            );
            return Err(Stop::invalid_input("input.paymentIntent", message));
        }
        let mut refunded = 0u64;
        self.search(stripe, |refund| {
            if !refund.came_to_nothing() {
                refunded = refunded.saturating_add(refund.amount);
            }
            false
        })?;
        let refundable = payment.amount_received.saturating_sub(refunded);
        if self.amount > refundable {
            let [amount, left] = [self.amount, refundable].map(|amount| self.config.money(amount));
            let message =
                format!("is {amount}, more than the {left} that is left to refund of this payment");
            return Err(Stop::invalid_input("input.amount", message));
        }
        let mut facts = vec![
            self.config.money_fact("Refund", self.amount),
            Fact::text("Payment", &self.input.payment_intent),
            self.config.money_fact("Paid", payment.amount_received),
            self.config.money_fact(REFUNDED, refunded),
            self.config.money_fact("Refundable", refundable),
            Fact::text("Account", &format!("{account} ({} mode)", mode.name())),
        ];
        facts.extend(payment.description.map(|text| Fact::text("Description", &text)));
        facts.extend(payment.customer.map(|id| Fact::text("Customer", &id)));
        Ok(Preflight { facts, basis: None })
    }

    fn voids_votes(&self, shown: &[Fact], now: &[Fact]) -> bool {
        Fact::amount_in(now, REFUNDED) > Fact::amount_in(shown, REFUNDED)
    }

    fn subject(&self) -> Option<&str> {
        Some(&self.input.payment_intent)
    }

    fn write(&self, _: Option<&str>) -> Write {
        let body = form_urlencoded::Serializer::new(String::new())
            .append_pair("payment_intent", &self.input.payment_intent)
            .append_pair("amount", &self.amount.to_string())
            .extend_pairs(self.input.reason.iter().map(|reason| ("reason", reason)))
            .append_pair(&format!("metadata[{TAG}]"), &self.tag)
            .finish();
        Write {
            path: "/v1/refunds".into(),
            content_type: mime::APPLICATION_WWW_FORM_URLENCODED,
            body,
        }
    }

    fn find(&self, reference: Option<&str>, stripe: &Replies) -> Result<Finding, Stop> {
        let found = match reference {
            Some(id) => stripe.look_up(&format!("/v1/refunds/{id}"))?,
            None => self.search(stripe, |refund| self.is_tagged(refund))?,
        };
        let Some(refund) = found else {
            return Ok(Finding::Mismatch(Miss::new("Stripe has no refund for this call.")));
        };
        let (id, status) = (&refund.id, refund.status.as_deref().unwrap_or("unknown"));
        let says = format!("The refund {id:.100} has the status {status:.40}");
        Ok(
            if refund.amount != self.amount
                || !refund.currency.eq_ignore_ascii_case(&self.config.currency)
            {
                let refunded = Config {
                    currency: format!("{:.3}", refund.currency).to_lowercase(),
                    ..self.config.clone()
                };
                let (expected, found) =
                    (self.config.money(self.amount), refunded.money(refund.amount));
                Finding::Mismatch(Miss::new(format!(
                    "{says}, but not this call's amount and currency: expected {expected}, found {found}."
                )))
            } else if refund.came_to_nothing() {
                let reason = refund.failure_reason.as_deref().unwrap_or("no reason given");
                Finding::Failed(format!("{says}: {reason:.100}."))
            } else if status == "succeeded" {
                Finding::Matched
            } else {
                Finding::InProgress(format!("{says}."))
            },
        )
    }
}
