//! What is allowed in a definition but probably not meant.

use super::Definition;
use crate::schema;

impl Definition {
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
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
            && !["json", "x-www-form-urlencoded"]
                .iter()
                .any(|known| media.to_lowercase().contains(known))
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
