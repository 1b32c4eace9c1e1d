//! One JSON line for each event. The engine's metric events become CloudWatch's embedded metric
//! format, so that a metric costs no request.

use std::io::Write;

use jiff::Timestamp;
use serde_json::json;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::util::{SubscriberInitExt, TryInitError};
use writ_engine::metric::{self, Sample};

pub(super) fn start(stack: String) -> Result<(), TryInitError> {
    subscriber(stack, std::io::stdout).try_init()
}

/// The level is fixed, because below it the SDK and the runtime log whole requests.
fn subscriber<W>(stack: String, out: W) -> impl Subscriber + Send + Sync
where
    W: for<'a> MakeWriter<'a> + Clone + Send + Sync + 'static,
{
    let lines = tracing_subscriber::fmt::layer().json().flatten_event(true);
    let lines = lines.with_current_span(false).with_writer(out.clone());
    let others =
        Targets::new().with_default(Level::INFO).with_target(metric::TARGET, LevelFilter::OFF);
    let metrics = Targets::new().with_target(metric::TARGET, Level::TRACE);
    tracing_subscriber::registry()
        .with(lines.with_filter(others))
        .with(EmbeddedMetrics { stack, out }.with_filter(metrics))
}

struct EmbeddedMetrics<W> {
    stack: String,
    out: W,
}

impl<S: Subscriber, W: for<'a> MakeWriter<'a> + 'static> Layer<S> for EmbeddedMetrics<W> {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let sample = Sample::of(event);
        let unit = if sample.is_time() { "Seconds" } else { "Count" };
        let dimensions =
            if sample.status.is_some() { &["Stack", "Status"][..] } else { &["Stack"] };
        // Not a struct, since the metric's name is a key.
        let line = json!({
            "_aws": {
                "Timestamp": Timestamp::now().as_millisecond(),
                "CloudWatchMetrics": [{
                    "Namespace": "Writ",
                    "Dimensions": [dimensions],
                    "Metrics": [{"Name": sample.metric, "Unit": unit}],
                }],
            },
            "Stack": self.stack,
            "Status": sample.status,
            &sample.metric: sample.value,
        });
        // A log that cannot be written has nowhere to say so.
        let _ = self.out.make_writer().write_all(format!("{line}\n").as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::sync::Arc;

    use serde_json::Value;
    use writ_domain::invocation::Status;

    use super::*;

    fn logged(events: impl FnOnce()) -> Vec<Value> {
        let (reader, writer) = std::io::pipe().unwrap();
        let writer = Arc::new(writer);
        let out = move || writer.try_clone().unwrap();
        tracing::subscriber::with_default(subscriber("prod".into(), out), events);
        BufReader::new(reader).lines().map(|line| line.unwrap().parse().unwrap()).collect()
    }

    #[test]
    fn a_metric_event_is_one_embedded_metric_and_no_other_line() {
        let lines = logged(|| {
            metric::report("Calls", 1, Some(Status::Unknown));
            metric::report("SweepLagSeconds", 2, None);
        });
        let [calls, lag] = &lines[..] else { panic!("{lines:?}") };
        assert_eq!((&calls["Calls"], &calls["Status"]), (&json!(1), &json!("unknown")));
        let dimensions = &calls["_aws"]["CloudWatchMetrics"][0]["Dimensions"];
        assert_eq!(dimensions, &json!([["Stack", "Status"]]));
        assert_eq!((&lag["SweepLagSeconds"], &lag["Stack"]), (&json!(2), &json!("prod")));
        let declared = json!([{
            "Namespace": "Writ",
            "Dimensions": [["Stack"]],
            "Metrics": [{"Name": "SweepLagSeconds", "Unit": "Seconds"}],
        }]);
        assert_eq!(lag["_aws"]["CloudWatchMetrics"], declared);
    }

    #[test]
    fn a_line_carries_the_request_id_and_debug_lines_are_dropped() {
        let lines = logged(|| {
            let _request = tracing::info_span!("invoke", requestId = "r1").entered();
            tracing::debug!("a whole request");
            tracing::warn!("two\nlines");
        });
        let [line] = &lines[..] else { panic!("{lines:?}") };
        assert_eq!(line["message"], "two\nlines");
        assert_eq!(line["spans"][0]["requestId"], "r1");
    }
}
