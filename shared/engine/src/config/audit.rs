//! Reading the audit log. Every [`super::change::Change`] writes it.

use writ_domain::access::Scope;
use writ_domain::audit::AuditEntry;

use crate::auth::Caller;
use crate::storage::scan::Source;
use crate::storage::{layout, record};
use crate::{Engine, Page, PageRequest, Result};

impl Engine {
    pub async fn audit_log(&self, caller: &Caller, page: &PageRequest) -> Result<Page<AuditEntry>> {
        caller.require(Scope::AUDIT_READ)?;
        let source = Source::new(None, [layout::audit_log(&caller.revision.environment)]);
        self.page(source, page, |item| record::decode(item).map(Some)).await
    }
}
