//! The text of a header.
//!
//! In a template, `$` stands for the lower-case prefix, `@` for the upper-case one, and `~` for the suffix
//! that picks a function of `<math.h>` for the header's precision. A user's text enters only through
//! [`Header::strings`] and [`Header::identifier`], which let through no character that C acts on.

use std::fmt::Display;

use ndarray::ArrayView2;
use rustc_hash::{FxHashMap, FxHashSet};

const LINE: usize = 110;
/// C99 promises string literals of 4,095 characters.
const LONGEST_LITERAL: usize = 4000;
const LONGEST_WORD: usize = 40;

pub(super) struct Header {
    text: String,
    name: String,
    pub single: bool,
    /// The upper-case names in use, and the next number to try for each name that was asked for again.
    taken: FxHashSet<String>,
    repeats: FxHashMap<String, usize>,
}

/// A floating literal with every digit that tells the value from its neighbours.
pub(super) fn literal(value: f64, single: bool) -> String {
    match if single { f64::from(value as f32) } else { value } {
        _ if value.is_nan() => "NAN".into(),
        f64::INFINITY => "INFINITY".into(),
        f64::NEG_INFINITY => "-INFINITY".into(),
        _ if single => format!("{:?}f", value as f32),
        _ => format!("{value:?}"),
    }
}

fn escaped(byte: u8) -> String {
    let safe = byte.is_ascii_alphanumeric() || b" _.,:;+-=()<>".contains(&byte);
    if safe { char::from(byte).into() } else { format!("\\{byte:03o}") }
}

impl Header {
    pub(super) fn new(name: &str, single: bool, reserved: &[&str]) -> Self {
        let taken = reserved.iter().map(ToString::to_string).collect();
        Self { text: String::new(), name: name.into(), single, taken, repeats: FxHashMap::default() }
    }

    pub(super) fn finish(self) -> String {
        let (lower, upper) = (format!("{}_", self.name), format!("{}_", self.name.to_ascii_uppercase()));
        self.text.replace('$', &lower).replace('@', &upper).replace('~', if self.single { "f" } else { "" })
    }

    pub(super) fn line(&mut self, template: impl AsRef<str>) {
        self.text += template.as_ref();
        self.text.push('\n');
    }

    /// Starts a function. `body` follows, up to `end`.
    pub(super) fn function(&mut self, comment: &str, signature: &str) {
        self.line(format!("\n/* {comment} */\nstatic inline {signature} {{"));
    }

    /// A number at the header's precision.
    pub(super) fn real(&self, value: f64) -> String {
        literal(value, self.single)
    }

    /// A `static const` array, inside a function. C has no empty arrays, so an empty one holds a 0.
    pub(super) fn array(&mut self, declaration: impl Display, items: impl IntoIterator<Item = impl Display>) {
        self.text += &format!("    static const {declaration} = {{");
        let length = self.text.len();
        self.items(items, 8);
        self.text.extend((self.text.len() == length).then_some('0'));
        self.line("};");
    }

    /// Appends a list, breaking lines where they are full.
    fn items(&mut self, items: impl IntoIterator<Item = impl Display>, indent: usize) {
        let mut used = self.text.len() - self.text.rfind('\n').map_or(0, |end| end + 1);
        for (k, item) in items.into_iter().enumerate() {
            let item = item.to_string();
            self.text.extend((k > 0).then_some(','));
            if used + item.len() + 4 > LINE {
                self.text += &format!("\n{:indent$}", "");
                used = indent;
            } else if k > 0 {
                self.text.push(' ');
            }
            self.text += &item;
            used += item.len() + 2;
        }
    }

    pub(super) fn reals(&mut self, name: &str, values: impl IntoIterator<Item = f64>) {
        let single = self.single;
        self.array(format!("$real {name}[]"), values.into_iter().map(|value| literal(value, single)));
    }

    /// Where each of these lengths starts if they lie end to end, and where the last one ends.
    pub(super) fn ends(&mut self, name: &str, lengths: impl Iterator<Item = usize>) {
        let ends = lengths.scan(0, |end, length| {
            *end += length;
            Some(*end)
        });
        self.places(name, [0].into_iter().chain(ends));
    }

    pub(super) fn matrix(&mut self, name: &str, values: ArrayView2<f64>) {
        let (single, (rows, columns)) = (self.single, values.dim());
        self.line(format!("    static const $real {name}[{rows}][{columns}] = {{"));
        for row in values.rows() {
            self.text += "        {";
            self.items(row.iter().map(|&value| literal(value, single)), 9);
            self.line("},");
        }
        self.line("    };");
    }

    /// An array of the smallest type that holds these places.
    pub(super) fn places(&mut self, name: &str, places: impl IntoIterator<Item = usize>) {
        let places: Vec<usize> = places.into_iter().collect();
        let kind = match places.iter().max() {
            None | Some(..=0xff) => "unsigned char",
            Some(..=0x7fff) => "short",
            _ => "long",
        };
        self.array(format!("{kind} {name}[]"), places);
    }

    /// An array of strings in UTF-8.
    pub(super) fn strings(&mut self, name: &str, texts: impl IntoIterator<Item = String>) {
        let mut items = Vec::new();
        for (k, text) in texts.into_iter().enumerate() {
            if text.len() <= LONGEST_LITERAL {
                items.push(format!("\"{}\"", text.bytes().map(escaped).collect::<String>()));
            } else {
                self.array(
                    format!("char {name}{k}[]"),
                    text.bytes().chain([0]).map(|byte| format!("'{}'", escaped(byte))),
                );
                items.push(format!("{name}{k}"));
            }
        }
        self.array(format!("char *const {name}[]"), items);
    }

    /// A new upper-case name, made of the ASCII letters and digits of these words.
    pub(super) fn identifier(&mut self, words: &[&str]) -> String {
        let word = |text: &&str| {
            let runs: Vec<&str> =
                text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|run| !run.is_empty()).collect();
            let word: String = runs.join("_").to_ascii_uppercase().chars().take(LONGEST_WORD).collect();
            if word.is_empty() { "X".into() } else { word.trim_end_matches('_').to_owned() }
        };
        let stem = words.iter().map(word).collect::<Vec<_>>().join("_");
        let (mut name, repeats) = (stem.clone(), self.repeats.entry(stem.clone()).or_insert(1));
        while !self.taken.insert(name.clone()) {
            *repeats += 1;
            name = format!("{stem}_{repeats}");
        }
        format!("@{name}")
    }

    /// An enumeration from 0, of names that [`Self::identifier`] made.
    pub(super) fn enumeration(&mut self, comment: &str, names: Vec<String>) {
        self.text += &format!("\n/* {comment} */\nenum {{");
        self.items(names, 4);
        self.line("};");
    }
}
