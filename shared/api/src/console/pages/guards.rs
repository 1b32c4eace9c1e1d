//! What guards an action: who may call it, its policies and its limits.

use writ_domain::access::{DEFAULT_ENVIRONMENT, Scope};
use writ_domain::limit::{Limit, describe};
use writ_domain::policy::{Effect, Policy};
use writ_engine::catalog::{Disclosure, Guards};
use writ_engine::config::Action;

use super::named::NamedActions;
use super::policies;
use super::prelude::*;

const CALLERS_SHOWN: usize = 20;

pub async fn cards(
    context: &PageContext,
    reader: &Permit<can::ReadActions>,
    action: &Action,
) -> Result<Markup> {
    let Guards { policies, limits, callers } = Guards::of(reader, action, context.now).await?;
    let named = NamedActions::read(context, vec![action.id]).await?;
    let is_gated = action.definition.spec.requires_approval;
    Ok(html! {
        (card("Who may call it", "", who(context, action, &callers)))
        (card("Policies", "In the order in which they decide", html! {
            @match &policies {
                Disclosure::Shown(all) => (deciding(all, is_gated, &named)),
                Disclosure::Withheld(how_many) => (withheld(*how_many, "policy", can::ReadPolicies::SCOPE)),
            }
        }))
        (card("Limits", "", html! {
            @match &limits {
                Disclosure::Shown(all) if all.is_empty() => p.quiet { "No limit counts its calls." },
                Disclosure::Shown(all) => ul.rows { @for limit in all { (limit_row(limit)) } },
                Disclosure::Withheld(how_many) => (withheld(*how_many, "limit", can::ReadLimits::SCOPE)),
            }
        }))
    })
}

fn withheld(how_many: usize, noun: &str, scope: Scope) -> Markup {
    html! { p { "It is under " (count(how_many, noun)) ". " span.quiet { "To see more, you need the scope " code { (scope.0) } "." } } }
}

fn who(context: &PageContext, action: &Action, callers: &Disclosure<String>) -> Markup {
    let (definition, invoke) = (&action.definition, Scope::ACTIONS_INVOKE.0);
    let scope = definition.required_scope();
    html! {
        @if scope.is_none() && context.caller.environment() == DEFAULT_ENVIRONMENT {
            (notice(Tone::Warn, html! { strong { "Anyone, without a key. " } "It is public." }))
        } @else {
            p {
                "Any key or sign-in that holds " code { (invoke) }
                @if let Some(own) = scope.filter(|own| *own != invoke) { " and " code { (own) } } "."
                @if scope.is_none() { " It is public, but calls without a key reach only the default environment." }
            }
            @match callers {
                Disclosure::Shown(all) if all.is_empty() => p.quiet { "No key here does." },
                Disclosure::Shown(all) => p.quiet {
                    "These principals have such a key: "
                    @for (index, name) in all.iter().take(CALLERS_SHOWN).enumerate() { @if index > 0 { ", " } (line(name)) }
                    @if all.len() > CALLERS_SHOWN { ", and " (number(all.len() - CALLERS_SHOWN)) " more" } "."
                },
                Disclosure::Withheld(how_many) => p.quiet { "Such keys are held by " (count(*how_many, "principal")) "." },
            }
        }
        @if definition.spec.require_end_user { p.quiet { "A call must name its end user." } }
        @if !definition.is_exposed_to_mcp() { p.quiet { "It is not offered over MCP." } }
    }
}

fn deciding(all: &[Policy], is_gated: bool, named: &NamedActions) -> Markup {
    let (enforced, on_trial): (Vec<_>, Vec<_>) = all.iter().partition(|it| it.terms.is_enforced());
    // No call gets past the first policy that matches them all.
    let last = enforced.iter().position(|it| policies::is_unconditional(&it.terms));
    let mildest = last.and_then(|last| enforced[..=last].iter().map(|it| it.terms.effect).min());
    let places = (1..).map(Some).zip(&enforced).chain(on_trial.iter().map(|policy| (None, policy)));
    html! {
        @match mildest {
            Some(Effect::AutoDeny) => (notice(Tone::Bad, html! { "Every call is denied." })),
            Some(Effect::RequireApproval) => (notice(Tone::Waiting, html! { "No call runs without approval." })),
            _ if is_gated => (notice(Tone::Waiting, html! { "No call runs without approval, whatever the policies allow." })),
            _ if enforced.is_empty() => p.quiet { "No policy is in force for it, so its calls need no approval." },
            _ if last.is_none() => p.quiet { "A call that none of these matches needs no approval." },
            _ => {},
        }
        @if !all.is_empty() {
            ul.rows { @for (place, policy) in places { (policies::row(&policies::address(policy), place, policy, named, None)) } }
        }
    }
}

fn limit_row(limit: &Limit) -> Markup {
    html! {
        li {
            a href={ "/console/limits/" (limit.id) } {
                strong { (line(&limit.name)) }
                span.amount { (limit.quantity(limit.amount)) }
                span.quiet.whole.event {
                    (describe(limit.span, limit.scope, limit.per.as_ref()))
                    @if limit.action.is_none() { ", shared with other actions" }
                }
            }
        }
    }
}
