//! Refuses YAML that would exhaust the machine, before any of it is built.
//!
//! `serde_yaml` reads a whole document before it looks at its depth, which takes quadratic time in
//! deep brackets, and it copies the value of an alias at each use. So the parser beneath it is run
//! first, event by event, and stopped at the first excess.

use std::collections::HashMap;
use std::ffi::CStr;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

const MAX_DEPTH: usize = 64;
/// About what a value takes in memory, beside its text.
const VALUE_BYTES: usize = 64;
/// With aliases expanded. The metadata of a bag with 10,000 files takes a quarter of this.
const MAX_BYTES: usize = 32 << 20;
/// The parser compares each of these with every other.
const MAX_TAG_DIRECTIVES: usize = 100;

/// A fault of syntax passes, since `serde_yaml` stops at it too and describes it.
pub(super) fn check(text: &str) -> Result<(), String> {
    if text.matches("%TAG").count() > MAX_TAG_DIRECTIVES {
        return Err(format!("there are over {MAX_TAG_DIRECTIVES} %TAG directives"));
    }
    let mut size = Size::default();
    Events::of(text).try_for_each(|(event, line)| {
        size.add(event).map_err(|excess| format!("{excess} at line {line}"))
    })
}

#[derive(Default)]
struct Size {
    bytes: usize,
    /// The anchor of each list or mapping that is open, and `bytes` where it began.
    open: Vec<(Option<Vec<u8>>, usize)>,
    /// The bytes of each anchor's value.
    anchors: HashMap<Vec<u8>, usize>,
    has_repeated_anchor: bool,
}

impl Size {
    fn add(&mut self, event: Event) -> Result<(), String> {
        match event {
            Event::Scalar { anchor, bytes } => {
                self.define(anchor, VALUE_BYTES + bytes);
                self.bytes += VALUE_BYTES + bytes;
            }
            Event::Open { anchor, bytes } => {
                // An alias inside its own anchor would never end.
                self.define(anchor.clone(), MAX_BYTES);
                self.open.push((anchor, self.bytes));
                self.bytes += VALUE_BYTES + bytes;
            }
            Event::Close => {
                if let Some((Some(anchor), start)) = self.open.pop() {
                    self.anchors.insert(anchor, self.bytes - start);
                }
            }
            // From here on, `serde_yaml` can give an alias the value of another anchor.
            Event::Alias(_) if self.has_repeated_anchor => {
                return Err("two anchors have one name, before the alias".into());
            }
            Event::Alias(anchor) => self.bytes += self.anchors.get(&anchor).unwrap_or(&0),
            Event::Document => {
                self.anchors.clear();
                self.has_repeated_anchor = false;
            }
        }
        if self.open.len() > MAX_DEPTH {
            return Err(format!("the nesting is over {MAX_DEPTH} levels deep"));
        }
        if self.bytes > MAX_BYTES {
            return Err(format!("the values, with aliases expanded, pass {} MiB", MAX_BYTES >> 20));
        }
        Ok(())
    }

    fn define(&mut self, anchor: Option<Vec<u8>>, bytes: usize) {
        if let Some(anchor) = anchor {
            self.has_repeated_anchor |= self.anchors.insert(anchor, bytes).is_some();
        }
    }
}

/// `bytes` counts the text and the tag.
enum Event {
    Scalar {
        anchor: Option<Vec<u8>>,
        bytes: usize,
    },
    Open {
        anchor: Option<Vec<u8>>,
        bytes: usize,
    },
    Close,
    Alias(Vec<u8>),
    /// The start or the end of one.
    Document,
}

/// Each event of a text with its line, up to the end or a fault of syntax.
struct Events<'a> {
    /// Allocated apart, because it points to itself.
    parser: *mut unsafe_libyaml::yaml_parser_t,
    text: PhantomData<&'a str>,
}

#[expect(unsafe_code, reason = "libyaml has the interface of a C library")]
impl<'a> Events<'a> {
    fn of(text: &'a str) -> Self {
        let parser = Box::into_raw(Box::<unsafe_libyaml::yaml_parser_t>::new_uninit()).cast();
        // SAFETY: `parser` is valid for writes, is initialised first (which cannot fail), and never
        // moves. It keeps a pointer to `text`, which outlives it.
        unsafe {
            let _ = unsafe_libyaml::yaml_parser_initialize(parser);
            unsafe_libyaml::yaml_parser_set_encoding(parser, unsafe_libyaml::YAML_UTF8_ENCODING);
            unsafe_libyaml::yaml_parser_set_input_string(parser, text.as_ptr(), text.len() as u64);
        }
        Self { parser, text: PhantomData }
    }
}

#[expect(unsafe_code, reason = "libyaml has the interface of a C library")]
impl Iterator for Events<'_> {
    type Item = (Event, u64);

    fn next(&mut self) -> Option<Self::Item> {
        let mut raw = MaybeUninit::<unsafe_libyaml::yaml_event_t>::uninit();
        // SAFETY: a successful parse fills the event. Its type says which member of the union is
        // set, and its names are null or end in a zero. They are copied before it is deleted.
        unsafe {
            if unsafe_libyaml::yaml_parser_parse(self.parser, raw.as_mut_ptr()).fail {
                return None;
            }
            let raw = raw.assume_init_mut();
            let name = |name: *mut u8| {
                (!name.is_null()).then(|| CStr::from_ptr(name.cast()).to_bytes().to_vec())
            };
            let length = |tag| name(tag).map_or(0, |tag| tag.len());
            let open = |anchor, tag| Event::Open { anchor: name(anchor), bytes: length(tag) };
            let data = &raw.data;
            let event = match raw.type_ {
                unsafe_libyaml::YAML_SCALAR_EVENT => Some(Event::Scalar {
                    anchor: name(data.scalar.anchor),
                    bytes: data.scalar.length as usize + length(data.scalar.tag),
                }),
                unsafe_libyaml::YAML_SEQUENCE_START_EVENT => {
                    Some(open(data.sequence_start.anchor, data.sequence_start.tag))
                }
                unsafe_libyaml::YAML_MAPPING_START_EVENT => {
                    Some(open(data.mapping_start.anchor, data.mapping_start.tag))
                }
                unsafe_libyaml::YAML_SEQUENCE_END_EVENT
                | unsafe_libyaml::YAML_MAPPING_END_EVENT => Some(Event::Close),
                unsafe_libyaml::YAML_ALIAS_EVENT => name(data.alias.anchor).map(Event::Alias),
                unsafe_libyaml::YAML_STREAM_END_EVENT | unsafe_libyaml::YAML_NO_EVENT => None,
                _ => Some(Event::Document),
            };
            let line = raw.start_mark.line + 1;
            unsafe_libyaml::yaml_event_delete(raw);
            Some((event?, line))
        }
    }
}

#[expect(unsafe_code, reason = "libyaml has the interface of a C library")]
impl Drop for Events<'_> {
    fn drop(&mut self) {
        // SAFETY: `of` initialised the parser in a box, and nothing uses it after this.
        unsafe {
            unsafe_libyaml::yaml_parser_delete(self.parser);
            drop(Box::from_raw(self.parser.cast::<MaybeUninit<unsafe_libyaml::yaml_parser_t>>()));
        }
    }
}
