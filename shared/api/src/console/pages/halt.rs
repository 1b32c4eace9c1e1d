//! The overview's forms that halt and resume the environment, and their handler.

use writ_engine::changes::{HaltRequest, ResumeRequest};

use super::prelude::*;

/// Halt keeps its place during a halt, so that Resume never appears where someone aimed to halt.
pub fn controls(context: &PageContext) -> Markup {
    let newest = context.caller.revision.head.halts().last();
    html! {
        @if context.caller.can::<can::Halt>() {
            .switches {
                @if let Some(halt) = newest { (resume_form(context, halt.id)) }
                (halt_form(context))
            }
        }
    }
}

pub async fn halt_or_resume(context: Arc<PageContext>) -> Result<()> {
    let PageContext { services, caller, form, .. } = &*context;
    let (halts, caller) = (&services.halts, &caller.permit()?);
    match (form.get("do"), form.get("haltId")) {
        (Some("halt"), _) => halts.halt(caller, &form.read(&["reason"], HaltRequest::read)?).await,
        (Some("resume"), Some(_)) => {
            halts.resume(caller, &form.read(&["haltId"], ResumeRequest::read)?).await
        }
        (Some("resume"), None) => Err(Error::invalid("haltId", "must name the halt to lift")),
        _ => Err(PageContext::no_such_button()),
    }
    .map(drop)
}

fn halt_form(context: &PageContext) -> Markup {
    let fields = html! {
        h2 { "Halt the environment " (context.caller.revision.environment) "?" }
        p.quiet { "Every new call is refused at once. Calls that are waiting or already approved stay unsent until you resume." }
        label {
            "Reason " small { "(optional)" }
            input name="reason" maxlength="500" value=(context.typed("reason")) autofocus data-draft;
        }
        .buttons { (cancel("halt")) button.danger.primary name="do" value="halt" { "Halt all calls" } }
    };
    html! {
        button.danger popovertarget="halt" { (Icon::Stop) "Halt" }
        (dialog("halt", "Halt all calls", context.own_form("halt-form", fields)))
    }
}

/// The dialog's id names the halt, so a refresh that brings a newer one closes it.
fn resume_form(context: &PageContext, halt_id: u64) -> Markup {
    let (id, revision) = (&format!("resume-{halt_id}"), &context.caller.revision);
    let fields = html! {
        h2 { "Resume the environment " (revision.environment) "?" }
        p.quiet { "New calls are accepted, and approved calls that waited are sent at once." }
        @if let Some(reasons) = revision.head.halt_reasons() { p { "It was halted for: " (line(&reasons)) } }
        input type="hidden" name="haltId" value=(halt_id);
        .buttons { (cancel(id)) button.primary name="do" value="resume" { "Resume all calls" } }
    };
    html! {
        div id={ (id) "-control" } {
            button.primary popovertarget=(id) { "Resume" }
            (dialog(id, "Resume all calls", context.own_form(&format!("{id}-form"), fields)))
        }
    }
}
