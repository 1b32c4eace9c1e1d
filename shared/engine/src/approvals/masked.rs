//! The personal data of approvals: masking a free-form request, and erasing.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use writ_domain::approval::{Approval, ApprovalStatus};
use writ_domain::id::{ApprovalId, InvocationId};
use writ_domain::invocation::check_input_size;
use writ_domain::json;
use writ_domain::mask::Masker;

use super::Approvals;
use crate::Result;
use crate::config::Revision;
use crate::ports::{Condition, Key, Write};
use crate::runtime::workload::offload;
use crate::storage::{layout, record};

/// What a free-form request asks.
#[derive(Serialize, Deserialize)]
struct Asked {
    title: String,
    description: Option<String>,
    payload: Option<Value>,
}

impl Asked {
    /// Exchanges it with what `approval` asks.
    fn swap(&mut self, approval: &mut Approval) {
        std::mem::swap(&mut self.title, &mut approval.title);
        std::mem::swap(&mut self.description, &mut approval.description);
        std::mem::swap(&mut self.payload, &mut approval.payload);
    }
}

/// Where the real values of a masked request are while it is pending.
fn sealed_key(environment: &str, id: ApprovalId) -> Key {
    layout::blob(environment, InvocationId(id.0), "asked")
}

fn context(environment: &str, id: ApprovalId) -> String {
    format!("approval\n{environment}\n{id}")
}

/// The write that destroys the real values of a stored request which has ended.
pub(super) fn destroy(environment: &str, approval: &Approval) -> Option<Write> {
    (approval.masked && approval.status != ApprovalStatus::Pending).then(|| Write::Delete {
        key: sealed_key(environment, approval.id),
        condition: Condition::Always,
    })
}

/// Masks a new free-form request with its environment's mask, and gives the write of its real values
/// if it must wait.
pub(super) async fn mask(revision: &Revision, approval: &mut Approval) -> Result<Option<Write>> {
    let Some(mask) = revision.mask(None).await? else { return Ok(None) };
    let size = json::size(&approval.payload);
    let hide = || {
        let masker = Masker::new(&mask, &approval.payload);
        let links = &mut approval.links;
        for label in [&mut links.run_id, &mut links.parent_span_id].into_iter().flatten() {
            *label = masker.text(label);
        }
        Asked {
            title: masker.text(&approval.title),
            description: approval.description.as_deref().map(|text| masker.text(text)),
            payload: masker.input().or_else(|| approval.payload.clone()),
        }
    };
    let mut asked = offload(size, hide).await;
    check_input_size("payload, once masked,", &asked.payload)?;
    approval.masked = (&asked.title, &asked.description, &asked.payload)
        != (&approval.title, &approval.description, &approval.payload);
    if !approval.masked {
        return Ok(None);
    }
    asked.swap(approval);
    approval.decision.hide_causes();
    if approval.status != ApprovalStatus::Pending {
        return Ok(None);
    }
    let (environment, id) = (&revision.environment, approval.id);
    let sealed = revision.keys.sealer.seal(&context(environment, id), &asked).await?;
    Ok(Some(Write::Put(record::put(sealed_key(environment, id), &sealed, Condition::Always))))
}

/// A pending free-form request with its real values, or `None` if it has none or they are gone.
pub(crate) async fn revealed(revision: &Revision, approval: &Approval) -> Result<Option<Approval>> {
    if !approval.masked {
        return Ok(None);
    }
    let (environment, id) = (&revision.environment, approval.id);
    let Some((sealed, _)) = revision.storage.load::<String>(&sealed_key(environment, id)).await?
    else {
        return Ok(None);
    };
    let opened = revision.keys.sealer.open::<Asked>(&context(environment, id), &sealed).await?;
    Ok(opened.map(|mut asked| {
        let mut real = Approval { masked: false, ..approval.clone() };
        asked.swap(&mut real);
        real
    }))
}

impl Approvals {
    /// The write that erases an approval's notes and what it asked, unless it has neither.
    pub async fn erase(&self, environment: &str, id: ApprovalId) -> Result<Option<Write>> {
        let Some((stored, stamp)) = self.load(environment, id).await? else { return Ok(None) };
        let mut erased = stored.clone();
        erased.erase();
        Ok((erased != stored).then(|| self.put(environment, &erased, Some(stamp))))
    }
}
