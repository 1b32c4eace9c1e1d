//! Which changes to an action need the scope `actions:govern`.

use super::{DEFAULT_SCOPE, Definition, Spec, Verify};
use crate::mask::ActionMask;

/// The fields whose change needs `actions:govern`. No `before` is a creation; no `after`, a deletion.
pub fn governed_changes(
    before: Option<&Definition>,
    after: Option<&Definition>,
) -> Vec<&'static str> {
    let changes = match (before, after) {
        (None, Some(new)) => {
            let public = ("metadata.requiredScope", new.required_scope().is_none());
            let unmasked = ("mask", ActionMask::is_weakened(None, new.spec.mask.as_deref()));
            [vec![public, unmasked], first_read_back(None, &new.spec)].concat()
        }
        (Some(old), None) => vec![("requiresApproval", old.spec.requires_approval)],
        (Some(old), Some(new)) => {
            let read_back = first_read_back(Some(&old.spec), &new.spec);
            [safeguards(&old.spec, &new.spec), read_back, audience(old, new)].concat()
        }
        (None, None) => Vec::new(),
    };
    changes.into_iter().filter_map(|(field, changed)| changed.then_some(field)).collect()
}

/// Each safeguard's field, and whether the change may weaken it.
fn safeguards(old: &Spec, new: &Spec) -> Vec<(&'static str, bool)> {
    vec![
        ("requiresApproval", old.requires_approval != new.requires_approval),
        ("adapter", old.adapter.is_some() && old.adapter != new.adapter),
        ("impact", old.impact.is_some() && old.impact != new.impact),
        ("lookups", old.lookups.iter().any(|(name, was)| new.lookups.get(name) != Some(was))),
        ("verify", old.verify.is_some() && old.verify != new.verify),
        // A read-back carries the write's headers, and one of them may say what a POST does.
        ("headers", old.verify.as_ref().is_some_and(Verify::posts) && old.headers != new.headers),
        // Another server may give the read-back's tool another meaning.
        ("mcp", old.verify.is_some() && old.mcp.is_some() && old.url_template != new.url_template),
        // Even a first `failWhen` loosens a governed action: a failure gives its holds back.
        ("failWhen", old.governed && old.fail_when != new.fail_when),
        ("successWhen", old.success_when.is_some() && old.success_when != new.success_when),
        ("governed", old.governed && !new.governed),
        ("mask", ActionMask::is_weakened(old.mask.as_deref(), new.mask.as_deref())),
        (
            "dataTtlSeconds",
            old.data_ttl_seconds.is_some_and(|was| new.data_ttl_seconds.is_none_or(|is| is > was)),
        ),
        // A read that may have arrived is reported as failed, which invites a second approval.
        ("readOnly", old.requires_approval && !old.is_read() && new.read_only),
    ]
}

/// The parts of a first `verify` that need `actions:govern`. Writ repeats a POST or a tool without
/// counting it, and `failWhen` gives holds back.
fn first_read_back(old: Option<&Spec>, new: &Spec) -> Vec<(&'static str, bool)> {
    let added = new.verify.as_ref().filter(|_| old.is_none_or(|old| old.verify.is_none()));
    vec![
        ("verify.method", added.is_some_and(|verify| verify.method.is_some())),
        ("verify.tool", added.is_some_and(|verify| verify.tool.is_some())),
        ("verify.failWhen", added.is_some_and(|verify| !verify.fail_when.is_empty())),
    ]
}

/// Each field that says who may call the action, and whether the change may widen that.
fn audience(old: &Definition, new: &Definition) -> Vec<(&'static str, bool)> {
    let (was, is) = (old.required_scope(), new.required_scope());
    let loosened = was.is_some() && was != is && (is.is_none() || was != Some(DEFAULT_SCOPE));
    // Pointing a public action elsewhere publishes something new.
    let public = was.is_none() && is.is_none();
    vec![
        ("metadata.requiredScope", loosened),
        // Leaving a vendor escapes the grants that the operator made to it.
        ("metadata.vendor", old.vendor().is_some() && old.vendor() != new.vendor()),
        ("urlTemplate", public && old.spec.url_template != new.spec.url_template),
        ("headers", public && old.spec.headers != new.spec.headers),
        ("auth", public && old.spec.auth != new.spec.auth),
        ("select", public && old.spec.select.is_some() && old.spec.select != new.spec.select),
    ]
}
