use data_encoding::{BASE64, BASE64_MIME};

use super::*;

fn text(content_type: &str, body: &[u8], secret: &str) -> String {
    let reply = read(&[("content-type", content_type)], body, false, secret);
    assert!(!reply.base64);
    reply.body
}

#[test]
fn text_is_decoded_by_its_charset_before_it_is_redacted() {
    let utf16: Vec<u8> = format!("é {SECRET}").encode_utf16().flat_map(u16::to_be_bytes).collect();
    assert_eq!(text("text/plain; charset=UTF-16BE", &utf16, SECRET), "é [REDACTED]");
    assert_eq!(
        text("text/plain; charset=\"iso-8859-1\"", b"caf\xE9 cl\xE9-secret", "clé-secret"),
        "café [REDACTED]"
    );
    assert_eq!(
        text("text/plain; charset=iso-8859-1", "clé-secret".as_bytes(), "clé-secret"),
        "[REDACTED]"
    );
    assert_eq!(text("application/problem+json", b"\xEF\xBB\xBF\"\xFF\"", SECRET), "\"\u{FFFD}\"");
    assert_eq!(read(&[], &"aé".as_bytes()[..2], true, SECRET).body, "a");
}

#[test]
fn what_is_not_text_is_redacted_and_then_base64() {
    let utf16: Vec<u8> = SECRET.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let reply = read(&[], &[b"\xFF", SECRET.as_bytes(), b"\xFF", &utf16].concat(), false, SECRET);
    assert!(reply.base64 && reply.output().is_none());
    assert_eq!(BASE64.decode(reply.body.as_bytes()).unwrap(), b"\xFF[REDACTED]\xFF[REDACTED]\0");
    let unopened = read(
        &[("content-encoding", "br"), ("content-type", "text/html")],
        b"\x1b\xFF",
        false,
        SECRET,
    );
    assert_eq!((unopened.body.as_str(), unopened.truncated), ("", true));
}

#[test]
fn redaction_keeps_json_valid() {
    for (secret, body, redacted) in [
        (
            "12345678",
            r#"{"pin":12345678,"n":[9123456780]}"#,
            r#"{"pin":"[REDACTED]","n":["[REDACTED]"]}"#,
        ),
        ("nine-lives", r#"["a\nine-lives"]"#, r#"["a[REDACTED]"]"#),
        ("abcdef\\", r#"["abcdef\"x"]"#, r#"["[REDACTED]x"]"#),
        (r#"{"k":"v"}"#, r#"[{"k":"v"},"k"]"#, r#"[{"[REDACTED]":"[REDACTED]"},"k"]"#),
    ] {
        assert_eq!(read(&[], body.as_bytes(), false, secret).output().unwrap().get(), redacted);
    }
}

#[test]
fn a_secret_is_found_in_wrapped_base64_inside_json_and_without_its_scheme() {
    let file = BASE64_MIME.encode(format!("{}{SECRET} end", "x".repeat(50)).as_bytes());
    assert!(
        read(&[], json!({"content": file}).to_string().as_bytes(), false, SECRET)
            .body
            .contains("[REDACTED]")
    );
    assert_eq!(
        text("text/plain", b"bad 0123456789abcdef", "Bearer 0123456789abcdef"),
        "bad [REDACTED]"
    );
}

#[test]
fn only_useful_headers_are_kept_and_they_are_redacted() {
    let location = "/next?key=tok%2Ben%2F9%3DZebra";
    let reply = read(
        &[("set-cookie", "a"), ("location", location), ("x-github-request-id", "r1")],
        b"",
        false,
        SECRET,
    );
    assert_eq!(
        json!(reply.headers),
        json!({"location": "/next?key=[REDACTED]", "x-github-request-id": "r1"})
    );
}

#[test]
fn output_is_only_json_that_any_reader_can_take() {
    let output = |body: &str| {
        read(&[], body.as_bytes(), false, SECRET).output().map(|raw| raw.get().to_owned())
    };
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert_eq!(output(" 99999999999999999999999\n").as_deref(), Some("99999999999999999999999"));
    assert!(output(&nested(64)).is_some());
    for body in ["", "{} x", "1e999", r#""\ud800""#, &nested(65), &nested(100_000)] {
        assert_eq!(output(body), None);
    }
}

#[test]
fn a_stored_reply_fits_a_record_whatever_it_holds() {
    let long_link = "x".repeat(100_000);
    for filler in ["é", "\u{1}", "\""] {
        let headers = [("content-type", "text/plain"), ("link", &long_link), ("retry-after", "5")];
        let reply =
            read(&headers, format!("a{}", filler.repeat(200_000)).as_bytes(), false, SECRET);
        let stored = reply.for_storage();
        assert!(
            stored.truncated
                && stored.body.len() <= 64 * 1024
                && reply.body.starts_with(&stored.body)
        );
        assert!(serde_json::to_string(&stored).unwrap().len() < 300 * 1024);
        assert_eq!(json!(stored.headers), json!({"retry-after": "5"}));
    }
    let small = answer(200, json!({}));
    assert_eq!(*small.for_storage(), small);
}
