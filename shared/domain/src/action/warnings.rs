//! What is allowed in a definition but probably not meant.

use super::{Definition, MAX_PORTABLE_NAME_LENGTH};
use crate::schema;
use crate::template::BodyTemplate;

impl Definition {
    /// What is allowed in the definition but probably not meant, as sentences for its author.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.name.len() > MAX_PORTABLE_NAME_LENGTH && self.is_exposed_to_mcp() {
            warnings.push(format!("name is longer than {MAX_PORTABLE_NAME_LENGTH} characters, so a client that adds a prefix may refuse the tool"));
        }
        if let Some(schema) = &self.spec.input_schema {
            schema::warnings(schema, "input", &mut warnings);
        }
        let is_structured = match &self.spec.body_template {
            Some(template) => !template.is_string(),
            None => self.spec.method.sends_input(),
        };
        let mut headers = self.spec.headers.iter().flatten();
        if is_structured
            && let Some((_, media)) =
                headers.find(|(name, _)| name.eq_ignore_ascii_case("content-type"))
            && !BodyTemplate::has_a_format_for(media)
        {
            warnings.push(format!("the body is written as JSON, though Content-Type says {media}"));
        }
        let Some(metadata) = &self.metadata else { return warnings };
        if metadata.snapshot_include == Some(true) && self.snapshot_placement().is_none() {
            warnings.push(
                "metadata.snapshotInclude has no effect: the snapshot calls only GET actions that need no approval"
                    .into(),
            );
        }
        let silent =
            metadata.side_effects.as_ref().map_or(metadata.vendor.is_some(), Vec::is_empty);
        if silent && !self.spec.is_read() {
            warnings.push("metadata.sideEffects is empty, though the action writes".into());
        }
        warnings
    }
}
