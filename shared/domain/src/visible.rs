//! Text from agents and providers, made fit for a person to read and decide on.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Controls, direction changes, line separators, and whatever is drawn as nothing.
const HIDDEN: &str = r"[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\p{NChar}]";
/// The letters and marks of the scripts whose ordinary spelling has joiners.
const JOINING: &str = r"[[\p{scx=Arabic}\p{scx=Syriac}\p{scx=Nko}\p{scx=Devanagari}\p{scx=Bengali}
    \p{scx=Gurmukhi}\p{scx=Gujarati}\p{scx=Oriya}\p{scx=Tamil}\p{scx=Telugu}\p{scx=Kannada}
    \p{scx=Malayalam}\p{scx=Sinhala}]&&[\p{L}\p{M}]--\p{Default_Ignorable_Code_Point}]";
/// One emoji, with its presentation or skin tone.
const EMOJI: &str = r"\p{Extended_Pictographic}[\x{fe0e}\x{fe0f}\p{Emoji_Modifier}]?";
/// The flags of England, Scotland and Wales, which are spelt with tags.
const FLAG: &str = r"\x{1f3f4}\x{e0067}\x{e0062}
    (?:\x{e0065}\x{e006e}\x{e0067}|\x{e0073}\x{e0063}\x{e0074}|\x{e0077}\x{e006c}\x{e0073})\x{e007f}";
const KEYCAP: &str = r"[0-9\#*]\x{fe0f}\x{20e3}";
/// A run of text in which hidden characters belong has at least one of these.
const GLUE: [char; 5] = ['\u{200c}', '\u{200d}', '\u{fe0e}', '\u{fe0f}', '\u{e007f}'];

/// A hidden character, as its one group, or else a run of text in which such characters belong: a
/// single joiner inside a word, before a letter that it shapes, or the glue of an emoji.
static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
    let word = format!(r"[\p{{L}}\p{{M}}\p{{N}}--{HIDDEN}](?:[\x{{200c}}\x{{200d}}]{JOINING})+");
    let emoji = format!(r"{EMOJI}(?:\x{{200d}}{EMOJI})*");
    compile(&format!("(?x){word}|{FLAG}|{emoji}|{KEYCAP}|({HIDDEN})"))
});

/// A hidden character, as its one group. It compiles in a fraction of the time that [`PATTERN`]
/// takes, which a command that prints one accented letter would otherwise spend.
static ALONE: LazyLock<Regex> = LazyLock::new(|| compile(&format!("({HIDDEN})")));

#[expect(clippy::expect_used, reason = "the patterns are fixed, and tested")]
fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a pattern")
}

/// Writes each hidden character, a line break too, as the JSON escape for it. So the result is one
/// line, and a line of JSON keeps its meaning.
pub fn visible(text: &str) -> Cow<'_, str> {
    replace_hidden(text, |hidden| {
        hidden.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()
    })
}

/// Replaces each hidden character with what `show` gives, for a medium with its own way to show
/// one.
pub fn replace_hidden(text: &str, show: impl Fn(char) -> String) -> Cow<'_, str> {
    // With no early exit, many bytes are tested at a time.
    if text.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~')) {
        return text.into();
    }
    let pattern = if text.contains(GLUE) { &PATTERN } else { &ALONE };
    pattern.replace_all(text, |found: &Captures| match found.get(1) {
        Some(hidden) => hidden.as_str().chars().map(&show).collect(),
        None => found[0].to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hidden_characters_become_escapes_and_other_text_stays() {
        assert_eq!(visible("é 日本 שלום 🙂"), "é 日本 שלום 🙂");
        assert_eq!(visible("a\x1b[2J\r\nb"), r"a\u001b[2J\u000d\u000ab");
        let hidden = "\0\x7f\u{9b}\u{ad}\u{200b}\u{202e}\u{2028}\u{2066}\u{3164}\u{fe0f}\u{e0041}";
        let shown = visible(hidden);
        assert!(shown.bytes().all(|byte| byte.is_ascii_graphic()), "{shown}");
        assert_eq!(serde_json::from_str::<String>(&format!("\"{shown}\"")).unwrap(), hidden);
    }

    #[test]
    fn without_glue_both_patterns_find_the_same_characters() {
        let text: String = ('\0'..'\u{3400}')
            .chain('\u{1f000}'..'\u{20000}')
            .chain('\u{e0000}'..'\u{e0200}')
            .filter(|its| !GLUE.contains(its))
            .collect();
        let hidden = |pattern: &Regex| -> Vec<_> {
            pattern.captures_iter(&text).filter_map(|found| Some(found.get(1)?.range())).collect()
        };
        assert_eq!(hidden(&ALONE), hidden(&PATTERN));
    }

    #[test]
    fn a_joiner_stays_only_where_it_shapes_letters_or_an_emoji() {
        for ordinary in [
            "می\u{200c}خواهم نامه\u{200c}ها\u{200c}ی",
            "PDF\u{200c}ها क्\u{200d}ष",
            "🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
            "👩🏽\u{200d}💻 👨\u{200d}👩\u{200d}👧 ❤\u{fe0f} 🏳\u{fe0f}\u{200d}🌈 1\u{fe0f}\u{20e3}",
        ] {
            assert_eq!(visible(ordinary), ordinary);
        }
        assert_eq!(visible("pay\u{200d}pal 1\u{200c}0"), r"pay\u200dpal 1\u200c0");
        assert_eq!(visible("م\u{200c}\u{200c}م م\u{200c}"), r"م\u200c\u200cم م\u200c");
        assert_eq!(visible("🙂\u{200d}a 🙂\u{fe0f}\u{fe0f}"), "🙂\\u200da 🙂\u{fe0f}\\ufe0f");
    }
}
