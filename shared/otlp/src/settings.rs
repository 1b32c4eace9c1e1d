//! Whether to export, and where to. The SDK reads the other `OTEL_*` variables itself.

use std::time::Duration;

use opentelemetry_otlp::ExporterBuildError;
use url::Url;
use writ_domain::address::web_url;

const DEFAULT_ENDPOINT: &str = "http://localhost:4318";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// A variable that asks for what Writ cannot do. Its value is not shown, since it may hold a credential.
#[derive(Debug, thiserror::Error)]
pub enum BadSetting {
    #[error("{name} must be {expected}; OTEL_SDK_DISABLED=true turns traces off")]
    Variable { name: String, expected: &'static str },
    #[error("the OTEL_EXPORTER_OTLP_* variables cannot be used: {0}")]
    Exporter(#[from] ExporterBuildError),
}

/// Where spans go, and how long one export may take.
#[derive(Debug, PartialEq)]
pub struct Settings {
    pub endpoint: Url,
    pub timeout: Duration,
}

impl Settings {
    /// Traces are on once an endpoint or the exporter is named, unless another variable turns them off.
    pub fn read(variable: impl Fn(&str) -> Option<String>) -> Result<Option<Self>, BadSetting> {
        let given = |name: &str| {
            let value = variable(name)?.trim().to_owned();
            (!value.is_empty()).then(|| (name.to_owned(), value))
        };
        let otlp = |what: &str| {
            given(&format!("OTEL_EXPORTER_OTLP_TRACES_{what}"))
                .or_else(|| given(&format!("OTEL_EXPORTER_OTLP_{what}")))
        };
        let is = |name, word: &str| given(name).is_some_and(|it| it.1.eq_ignore_ascii_case(word));
        let bad = |name, expected| BadSetting::Variable { name, expected };

        let (exporter, endpoint) = (given("OTEL_TRACES_EXPORTER"), otlp("ENDPOINT"));
        if is("OTEL_SDK_DISABLED", "true")
            || is("OTEL_TRACES_EXPORTER", "none")
            || (exporter.is_none() && endpoint.is_none())
        {
            return Ok(None);
        }
        if let Some((name, _)) = exporter.filter(|_| !is("OTEL_TRACES_EXPORTER", "otlp")) {
            return Err(bad(name, "otlp or none"));
        }
        if let Some((name, _)) = otlp("PROTOCOL").filter(|(_, it)| it != "http/protobuf") {
            return Err(bad(name, "http/protobuf, which collectors take on port 4318"));
        }
        let (name, text) = endpoint.unwrap_or((String::new(), DEFAULT_ENDPOINT.to_owned()));
        let is_whole = name.contains("TRACES");
        let Some(mut endpoint) = web_url(&text).filter(|url| !url.authority().contains('@')) else {
            return Err(bad(name, "a URL that starts with https:// or http://, with no user name"));
        };
        if !is_whole {
            endpoint.set_path(&format!("{}/v1/traces", endpoint.path().trim_end_matches('/')));
        }
        let timeout = match otlp("TIMEOUT").map(|(name, text)| (name, text.parse::<u32>())) {
            None | Some((_, Ok(0))) => DEFAULT_TIMEOUT,
            Some((_, Ok(millis))) => Duration::from_millis(millis.into()),
            Some((name, Err(_))) => return Err(bad(name, "a number of milliseconds")),
        };
        Ok(Some(Self { endpoint, timeout }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The endpoint, `off` or the error, for variables written without their `OTEL_`.
    fn read(variables: &str) -> String {
        let variable = |name: &str| {
            let prefix = format!("{}=", name.strip_prefix("OTEL_")?);
            variables.split(' ').find_map(|pair| Some(pair.strip_prefix(&prefix)?.to_owned()))
        };
        match Settings::read(variable) {
            Ok(settings) => settings.map_or("off".into(), |it| it.endpoint.into()),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn traces_are_off_until_a_collector_is_named_and_go_where_the_standard_says() {
        for (variables, expected) in [
            ("", "off"),
            ("EXPORTER_OTLP_ENDPOINT= EXPORTER_OTLP_PROTOCOL=grpc", "off"),
            ("EXPORTER_OTLP_ENDPOINT=nonsense SDK_DISABLED=TRUE", "off"),
            ("EXPORTER_OTLP_ENDPOINT=http://a TRACES_EXPORTER=none", "off"),
            ("TRACES_EXPORTER=otlp", "http://localhost:4318/v1/traces"),
            ("EXPORTER_OTLP_ENDPOINT=https://a/otlp/", "https://a/otlp/v1/traces"),
            (
                "EXPORTER_OTLP_ENDPOINT=http://a EXPORTER_OTLP_TRACES_ENDPOINT=http://b/in",
                "http://b/in",
            ),
        ] {
            assert_eq!(read(variables), expected, "{variables}");
        }
    }

    #[test]
    fn a_bad_value_is_refused_by_its_variables_name_and_is_not_shown() {
        for variable in [
            "TRACES_EXPORTER=zipkin",
            "EXPORTER_OTLP_PROTOCOL=grpc",
            "EXPORTER_OTLP_TRACES_ENDPOINT=collector:4318",
            "EXPORTER_OTLP_TRACES_ENDPOINT=https://me:hush@a",
            "EXPORTER_OTLP_TIMEOUT=10s",
        ] {
            let (name, value) = variable.split_once('=').unwrap();
            let message = read(&format!("{variable} EXPORTER_OTLP_ENDPOINT=http://a"));
            assert!(message.starts_with(&format!("OTEL_{name} must be")), "{message}");
            assert!(!message.contains(value), "{message}");
        }
    }
}
