//! Reads a file, a key at a time, and stops exactly at its end.
//!
//! The checksum comes last, so what has been read is sound only once the reader has ended.

use std::io::BufRead;

use super::decode::{Decoder, Header, module_name, set_active_times};
use super::error::{quoted, require};
use super::format::{ACTIVE_TIMES, Dialect, NO_TIME, Version, opcode};
use super::{Error, Problem, Usage};
use crate::engine::values::Limits;
use crate::engine::{DATABASES, Entry, Millis};

/// It may be past its deadline, and a file that was put together badly may have it twice.
pub struct Key {
    /// Below [`DATABASES`].
    pub database: usize,
    pub entry: Entry,
    pub usage: Option<Usage>,
}

/// It yields nothing after an error.
pub struct Reader<R> {
    decoder: Decoder<R>,
    version: Version,
    has_ended: bool,
    database: u64,
    /// Of the record that is being read: its offset, and its key once it `has_key`.
    start: u64,
    key: Vec<u8>,
    has_key: bool,
}

impl<R: BufRead> Reader<R> {
    /// Reads the header. Values will be laid out as `limits` say.
    pub fn new(source: R, limits: Limits) -> Result<Self, Error> {
        let mut decoder = Decoder::new(source, Dialect::Redis, limits);
        let header = decoder.input.array().and_then(parse_header);
        let (version, dialect) =
            header.map_err(|problem| Error { offset: 0, key: None, problem })?;
        decoder.dialect = dialect;
        let key = Vec::new();
        Ok(Self { decoder, version, has_ended: false, database: 0, start: 0, key, has_key: false })
    }

    pub fn version(&self) -> Version {
        self.version
    }

    /// How many bytes have been read.
    pub fn offset(&self) -> u64 {
        self.decoder.input.offset()
    }

    /// Where the record that was read last starts.
    pub fn record_offset(&self) -> u64 {
        self.start
    }

    /// A problem with the record that was read last.
    #[cold]
    pub fn error(&self, problem: Problem) -> Error {
        let key = self.has_key.then(|| (self.database, self.key.as_slice().into()));
        Error { offset: self.start, key, problem }
    }

    #[inline]
    fn next_key(&mut self) -> Result<Option<Key>, Problem> {
        let (mut deadline, mut usage, mut active_times) = (None, None, None);
        loop {
            let input = &mut self.decoder.input;
            (self.start, self.has_key) = (input.offset(), false);
            match input.byte()? {
                tag @ ..opcode::FIRST => {
                    if let Some(mut entry) = self.entry(tag, deadline.take())? {
                        if let Some(times) = active_times {
                            set_active_times(&mut entry, Vec::as_slice(&times))?;
                        }
                        let database = self.database as usize;
                        return Ok(Some(Key { database, entry, usage }));
                    }
                    (usage, active_times) = (None, None);
                }
                opcode::DEADLINE => deadline = deadline_at(input.time()?),
                opcode::DEADLINE_SECONDS => {
                    deadline = deadline_at(i64::from(i32::from_le_bytes(input.array()?)) * 1000);
                }
                opcode::IDLE => usage = Some(Usage::IdleSeconds(input.number()?)),
                opcode::FREQUENCY => usage = Some(Usage::Frequency(input.byte()?)),
                opcode::SELECT => self.database = input.number()?,
                // Both are only hints at the sizes of tables.
                opcode::RESIZE => _ = (input.number()?, input.number()?),
                opcode::SLOT_INFO => _ = (input.number()?, input.number()?, input.number()?),
                opcode::AUX => {
                    let (name, value) = (input.item()?.to_vec(), input.item()?.to_vec());
                    if name == ACTIVE_TIMES.as_bytes() {
                        active_times = Some(value);
                    } else {
                        require(deadline.is_none(), "a deadline has no key")?;
                    }
                }
                opcode::END => return self.end().map(|()| None),
                other => return Err(Problem::Unsupported(self.describe(other)?)),
            }
        }
    }

    /// None for a collection without elements, which is no key. Old servers could save those.
    #[inline]
    fn entry(&mut self, tag: u8, deadline: Option<Millis>) -> Result<Option<Entry>, Problem> {
        self.key.clear();
        self.decoder.input.text(|key| self.key.extend_from_slice(key))?;
        self.has_key = true;
        if self.database >= DATABASES as u64 {
            return Err(Problem::unsupported(format!("a database above {}", DATABASES - 1)));
        }
        self.decoder.value(tag, Header { key: &self.key, deadline })
    }

    fn end(&mut self) -> Result<(), Problem> {
        let input = &mut self.decoder.input;
        if self.version.has_checksum() {
            let (computed, stored) = (input.checksum(), u64::from_le_bytes(input.array()?));
            // Zero is written when checksums are turned off.
            if stored != computed && stored != 0 {
                return Err(Problem::Checksum);
            }
        }
        input.release();
        Ok(())
    }

    /// Names a record that is refused.
    #[cold]
    fn describe(&mut self, opcode: u8) -> Result<String, Problem> {
        let input = &mut self.decoder.input;
        Ok(match (opcode, self.decoder.dialect) {
            (opcode::FUNCTION, _) => {
                format!("the function library {}", input.text(|it| quoted(library_name(it)))?)
            }
            (opcode::EARLY_FUNCTION, _) => format!("the function library {}", input.text(quoted)?),
            (opcode::MODULE_AUX, _) => {
                format!("the data of the module type {}", module_name(input.number()?))
            }
            (opcode::SLOT_IMPORT, Dialect::Valkey) => "an unfinished import of slots".into(),
            (opcode::SLOT_IMPORT, Dialect::Redis) => "a module's metadata on a key".into(),
            _ => format!("a record with the unknown opcode {opcode}, which is new or damaged"),
        })
    }
}

impl<R: BufRead> Iterator for Reader<R> {
    type Item = Result<Key, Error>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.has_ended {
            return None;
        }
        let key = self.next_key();
        self.has_ended = !matches!(key, Ok(Some(_)));
        key.map_err(|problem| self.error(problem)).transpose()
    }
}

fn parse_header(header: [u8; 9]) -> Result<(Version, Dialect), Problem> {
    let digits = header.strip_prefix(b"REDIS").or_else(|| header.strip_prefix(b"VALKEY"));
    let version = digits.and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
    let version = Version(version.ok_or(Problem::Damaged("this is not an RDB file"))?);
    let dialect = version.dialect().ok_or_else(|| Problem::unsupported(format!("{version}")))?;
    Ok((version, dialect))
}

fn deadline_at(time: i64) -> Option<Millis> {
    (time != NO_TIME).then(|| time.max(0).cast_unsigned())
}

/// From its first line, which is like `#!lua name=library`.
fn library_name(source: &[u8]) -> &[u8] {
    let first_line = source.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let mut words = first_line.split(u8::is_ascii_whitespace);
    words.find_map(|word| word.strip_prefix(b"name=")).unwrap_or(first_line)
}
