//! What a mask hides, and what it leaves alone.

use proptest::prelude::*;
use serde_json::{Value, json};
use writ_domain::adapter::{Detail, Fact};
use writ_domain::fields::Read;
use writ_domain::invocation::Input;
use writ_domain::mask::{Mask, Masker};
use writ_domain::reply::Reply;

fn mask(rules: Value) -> Mask {
    Mask::from_value(rules).unwrap()
}

fn everything() -> Mask {
    mask(json!({"detect": ["card", "iban", "ssn", "email"]}))
}

fn body(mask: &Mask, input: &Value, body: &str) -> String {
    Masker::new(mask, input).reply(Reply { body: body.into(), ..Reply::empty(200) }).body
}

#[test]
fn a_resumed_masker_strikes_what_a_new_one_does() {
    let mask = mask(json!({"detect": ["card"], "input": ["short", "tax", "story"]}));
    let story = "Zoë wrote a long story about it. ".repeat(5);
    let input =
        json!({"short": "Q7x", "tax": "TX-20 44", "story": story, "card": "4242424242424242"});
    let (stored, new) = (Input::from(input.clone()), Masker::new(&mask, &input));
    let (starts, long) = (new.starts(), format!("{} tx2044", "-".repeat(5000)));
    let boundary = format!("writ-{}", "a".repeat(40));
    let echoes = ["q7X", "is tx2044", "TX-20%2044", r#"["\u0054X-20 44"]"#, "VFgtMjAgNDQ="];
    for text in echoes.into_iter().chain([story.as_str(), &long, &boundary]) {
        let struck = Masker::resume(&mask, &stored, &starts).text(text);
        assert_eq!(struck, new.text(text));
        assert_ne!(struck, text);
    }
    assert_eq!(Masker::resume(&mask, &stored, &starts).text("answered 200"), "answered 200");
}

#[test]
fn each_kind_is_found_in_free_text_however_it_is_written() {
    for (text, masked) in [
        ("card 4242424242424242.", "card ****4242."),
        ("4242 4242 4242 4242 123", "****4242 123"),
        ("order 2024 5555-5555-5555-4444", "order 2024 ****4444"),
        ("amex 3782 822463 10005", "amex ****0005"),
        ("n=4242%204242%204242%204242&m=4242+4242+4242+4242", "n=****4242&m=****4242"),
        ("to DE89 3704 0044 0532 0130 00 now", "to ****3000 now"),
        ("gb82west12345698765432", "****5432"),
        ("ssn: 078-05-1120, 078 05 1120", "ssn: ****1120, ****1120"),
        ("Zoë <zoë.ann+x@mail.example.org>", "Zoë <z***@mail.example.org>"),
        ("to=ann%40example.org", "to=a***@example.org"),
        (
            r#"{"n":4242424242424242,"m":"a\nann@example.org"}"#,
            r#"{"n":"****4242","m":"a\na***@example.org"}"#,
        ),
    ] {
        assert_eq!(body(&everything(), &json!({}), text), masked);
        assert_eq!(body(&everything(), &json!({}), masked), masked);
    }
}

#[test]
fn other_numbers_survive() {
    for text in [
        "order 4242424242424241",
        "at 1700000000004, in order 9000000000000001",
        "0.4242424242424242",
        "ab4242424242424242cd 42424242424242424242",
        "41111111-1111-4111-8111-111111111111",
        "DE89 3704 0044 0532 0130 01",
        "000-12-3456 666-12-3456 123-00-4567 1-123-45-6789 123-45-6789-0 2030-01-31 078051120",
        "pkg@1.2.3 @ann a@b",
    ] {
        assert_eq!(body(&everything(), &json!({}), text), text);
    }
}

#[test]
fn a_path_masks_all_under_it_and_every_other_byte_stays() {
    let mask = mask(json!({"output": ["people.ssn", "output.bank", "rows.0.pin", "by.*.dob"]}));
    let given = r#"{"big": 12345678901234567890123, "people": [{"ssn": "078051120", "ssn": 219099999}],
        "bank": {"no": [7, true, null]}, "rows": [{"pin": 12}, {"pin": 34}], "by": {"a": {"dob": "1990-01-31"}}, "again": "is 078051120"}"#;
    let masked = r#"{"big": 12345678901234567890123, "people": [{"ssn": "****1120", "ssn": "****9999"}],
        "bank": {"no": ["****", "****", null]}, "rows": [{"pin": "****"}, {"pin": "****"}], "by": {"a": {"dob": "****"}}, "again": "is ****1120"}"#;
    assert_eq!(body(&mask, &json!({}), given), masked);
}

#[test]
fn json_that_cannot_be_read_does_not_pass_a_masked_path() {
    let mask = mask(json!({"output": ["ssn"]}));
    assert_eq!(body(&mask, &json!({}), r#"{"ssn": "078051120", "more": "#), "");
    let deep = format!(r#"{}{{"ssn":"078051120"}}{}"#, "[".repeat(5000), "]".repeat(5000));
    assert!(!body(&mask, &json!({}), &deep).contains("078051120"));
}

#[test]
fn a_masked_input_is_struck_wherever_it_is_repeated() {
    let mask = mask(json!({"input": ["tax", "cvc", "name"]}));
    let input =
        json!({"tax": "12-3456789", "cvc": 987, "name": "Zoë O'Hara", "note": "is 12-3456789"});
    let shown = json!({"tax": "****6789", "cvc": "****", "name": "****", "note": "is ****6789"});
    assert_eq!(Masker::new(&mask, &input).input(), Some(shown));
    for (echo, masked) in [
        ("no 123456789 or 12-3456789", "no ****6789 or ****6789"),
        ("cvc 987 of 19870", "cvc **** of 19870"),
        ("name=Zo%C3%AB+O%27Hara", "name=****"),
        (r#"["Zo\u00eb O'Hara",987]"#, r#"["****","****"]"#),
        ("MTItMzQ1Njc4OQ==", "****"),
    ] {
        assert_eq!(body(&mask, &input, echo), masked);
    }
    assert_eq!(Masker::new(&mask, &json!({"other": 1})).input(), None);
}

#[test]
fn a_callers_guess_shows_nothing_of_a_masked_reply() {
    let mask = mask(json!({"input": ["guess"], "detect": ["card"]}));
    let [right, wrong] = ["card 5555", "card 4555"]
        .map(|guess| body(&mask, &json!({"guess": guess}), "card 5555555555554444"));
    assert_eq!(right, wrong);
}

#[test]
fn a_reply_that_was_cut_through_a_value_loses_its_end() {
    let (mask, body) = (everything(), format!("{} 4242 4242 4242 42", "x".repeat(100)));
    let reply =
        Masker::new(&mask, &json!({})).reply(Reply { body, truncated: true, ..Reply::empty(200) });
    assert!(reply.body.starts_with("xxx") && !reply.body.contains('4'));
}

/// Work that grew with the square of these lengths would not end.
#[test]
fn the_worst_texts_are_read_in_linear_time() {
    let mask = mask(json!({"input": ["a"], "detect": ["card", "iban", "ssn", "email"]}));
    let input = json!({"a": ["aaaaaa", format!("{}b", "a".repeat(50_000))]});
    for unit in ["4242 ", "4", "a", "a@", "a.", "DE89 ", "%25"] {
        body(&mask, &input, &format!("@{}", unit.repeat(100_000 / unit.len())));
    }
}

proptest! {
    #[test]
    fn json_stays_json_and_loses_the_card(before in "\\PC{0,12}", after in "\\PC{0,12}", guess in "\\PC{0,8}") {
        let mask = mask(json!({"input": ["guess"], "detect": ["card", "email"]}));
        let reply = json!({&guess: [format!("{before}; 5555555555554444; {after}"), 5555555555554444_u64]});
        let masked = body(&mask, &json!({"guess": guess}), &reply.to_string());
        prop_assert!(serde_json::from_str::<Value>(&masked).is_ok(), "{masked}");
        prop_assert!(!masked.contains("555555555555"));
    }
}

#[test]
fn a_multipart_boundary_is_struck_since_it_is_a_digest_of_the_input() {
    let said = format!("no part after --writ-{}.", "aB3_-".repeat(8));
    let card = json!({"card": "4242424242424242"});
    assert_eq!(body(&everything(), &card, &said), "no part after --****.");
    assert_eq!(body(&everything(), &json!({}), &said), said);
}

#[test]
fn json_that_is_no_text_is_dropped_where_it_has_masked_paths() {
    let body = data_encoding::BASE64.encode(b"{\"tax\": \"TX-1\", \"name\": \"\xff\"}");
    let mask = mask(json!({"output": ["tax"]}));
    let reply = Reply { body, base64: true, ..Reply::empty(200) };
    let reply = Masker::new(&mask, &json!({})).reply(reply);
    assert_eq!((reply.body.as_str(), reply.truncated), ("", true));
}

#[test]
fn a_fact_that_is_cut_through_a_card_shows_none_of_it() {
    let diff = format!("{}+card 424242424242424", "+a line\n".repeat(20));
    let fact = Fact { label: "Change".into(), detail: Detail::Diff { diff, truncated: true } };
    let shown = json!(Masker::new(&everything(), &json!({})).facts(&[fact])).to_string();
    assert!(shown.contains("a line") && !shown.contains("4242"), "{shown}");
}
