//! The templates of one whole request.

use std::sync::Arc;

use super::{BodyTemplate, HeaderTemplates, Render, UrlTemplate};
use crate::method::Method;
use crate::request::{Rendered, Scheme};

/// A request with placeholders: an action's own, or its read-back.
pub(crate) struct RequestTemplate {
    pub method: Method,
    pub url: UrlTemplate,
    pub headers: HeaderTemplates,
    pub auth: Option<Arc<Scheme>>,
    pub body: Option<BodyTemplate>,
}

impl RequestTemplate {
    /// Fills in the request, and reports to `render` what is wrong with the values.
    pub fn render(&self, render: &mut Render) -> Rendered {
        let url = self.url.render(render);
        let mut headers = self.headers.render(render);
        let body = self.body.as_ref().and_then(|body| body.render(render));
        if let (Some(template), Some(_)) = (&self.body, &body) {
            template.label(render, &mut headers);
        }
        Rendered { method: self.method, url, headers, body, auth: self.auth.clone() }
    }
}
