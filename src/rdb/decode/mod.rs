//! Reads values, in any encoding, and lays them out as Valkey would after loading them.

mod list;
mod stream;
mod unordered;

use std::io::BufRead;

pub use stream::set_active_times;

use super::format::{Dialect, tag};
use super::input::Input;
use super::listpack::{Builder, Elements};
use super::{Problem, legacy};
use crate::engine::values::{Limits, Packer};
use crate::engine::{Entry, Kind, Millis};

/// All of an entry but its value.
#[derive(Clone, Copy)]
pub struct Header<'a> {
    pub key: &'a [u8],
    pub deadline: Option<Millis>,
}

/// None for a collection without elements.
pub type Decoded = Result<Option<Entry>, Problem>;

/// A sequence that is packed in one string.
#[derive(Clone, Copy)]
enum Form {
    Listpack,
    Ziplist,
    Zipmap,
}

impl Form {
    #[inline]
    fn open<'a>(self, blob: &'a [u8], room: &'a mut Builder) -> Result<Elements<'a>, Problem> {
        Elements::of(match self {
            Self::Listpack => blob,
            Self::Ziplist => legacy::convert_ziplist(blob, room)?,
            Self::Zipmap => legacy::convert_zipmap(blob, room)?,
        })
    }
}

pub struct Decoder<R> {
    pub input: Input<R>,
    pub dialect: Dialect,
    limits: Limits,
    /// Working memory, kept from one value to the next.
    items: Packer,
    scores: Vec<f64>,
    converted: Builder,
}

impl<R: BufRead> Decoder<R> {
    pub fn new(source: R, dialect: Dialect, limits: Limits) -> Self {
        let (items, scores, converted) = Default::default();
        Self { input: Input::new(source), dialect, limits, items, scores, converted }
    }

    #[inline]
    pub fn value(&mut self, tag: u8, header: Header) -> Decoded {
        if tag != tag::STRING {
            return self.collection(tag, header);
        }
        self.input.text(|text| Some(Entry::new(Kind::String, header.key, text, header.deadline)))
    }

    fn collection(&mut self, tag: u8, header: Header) -> Decoded {
        self.items.clear();
        self.scores.clear();
        self.scores.shrink_to(1 << 16);
        match (tag, self.dialect) {
            (tag::LIST, _) => self.list_of_strings(header),
            (tag::LIST_ZIPLIST, _) => self.list_in_ziplist(header),
            (tag::LIST_ZIPLISTS, _) => self.list_of_nodes(Form::Ziplist, header),
            (tag::LIST_NODES, _) => self.list_of_nodes(Form::Listpack, header),
            (tag::SET, _) => self.set_of_strings(header),
            (tag::SET_INTSET, _) => self.intset(header),
            (tag::SET_LISTPACK, _) => self.packed_set(header),
            (tag::SORTED_SET, _) => self.sorted_set(unordered::binary_score, header),
            (tag::SORTED_SET_TEXT, _) => self.sorted_set(unordered::text_score, header),
            (tag::SORTED_SET_ZIPLIST, _) => self.packed_sorted_set(Form::Ziplist, header),
            (tag::SORTED_SET_LISTPACK, _) => self.packed_sorted_set(Form::Listpack, header),
            (tag::HASH, _) => self.hash_of_strings(header),
            (tag::HASH_ZIPMAP, _) => self.packed_hash(Form::Zipmap, header),
            (tag::HASH_ZIPLIST, _) => self.packed_hash(Form::Ziplist, header),
            (tag::HASH_LISTPACK, _) => self.packed_hash(Form::Listpack, header),
            (tag::VALKEY_HASH_WITH_TTLS, Dialect::Valkey) => self.valkey_hash_with_ttls(header),
            (tag::HASH_WITH_TTLS, Dialect::Redis) => self.hash_with_ttls(header),
            (tag::HASH_LISTPACK_WITH_TTLS, Dialect::Redis) => self.packed_hash_with_ttls(header),
            (tag::STREAM_1, _) => self.stream(1, header),
            (tag::STREAM_2, _) => self.stream(2, header),
            (tag::STREAM_3, _) => self.stream(3, header),
            (tag::STREAM_4, Dialect::Redis) => self.stream(4, header),
            (tag::STREAM_5, Dialect::Redis) => self.stream(5, header),
            (tag::EARLY_MODULE | tag::MODULE, _) => {
                let name = module_name(self.input.number()?);
                Err(Problem::unsupported(format!("a value of the module type {name}")))
            }
            (tag::ARRAY, Dialect::Redis) => Err(Problem::unsupported("an array")),
            _ => Err(Problem::unsupported(format!(
                "a value of the unknown type {tag}, which is new or damaged"
            ))),
        }
    }
}

/// The id of a module's type is nine characters of six bits, and ten bits of version.
pub fn module_name(id: u64) -> String {
    const ALPHABET: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    (1..=9).map(|place| char::from(ALPHABET[(id >> (64 - 6 * place)) as usize % 64])).collect()
}
