//! The payload of DUMP and RESTORE: `type | value | version (2 bytes) | checksum (8)`.

use super::decode::{Decoder, Header, set_active_times};
use super::encode::{tag_of, write_extras};
use super::format::{ACTIVE_TIMES, Dialect, Version, checksum, opcode};
use super::{Encoder, Options, Problem};
use crate::engine::values::Limits;
use crate::engine::{Entry, Millis};

/// A payload always has a checksum, whatever `options` say.
pub fn of(entry: &Entry, options: Options) -> Vec<u8> {
    let mut payload = Vec::with_capacity(entry.bytes().len() + 32);
    payload.push(tag_of(entry));
    Encoder::new(options)
        .write_value(&mut payload, entry)
        .and_then(|()| write_extras(&mut payload, entry))
        .expect("a vector takes all that it is given");
    payload.extend(Version::WRITTEN.0.to_le_bytes());
    payload.extend(sum_of(&payload));
    payload
}

/// A payload whose version and checksum are right.
pub struct Verified<'a> {
    pub version: Version,
    body: &'a [u8],
    dialect: Dialect,
}

pub fn verify(payload: &[u8]) -> Option<Verified<'_>> {
    let (summed, sum) = payload.split_last_chunk()?;
    let (body, version) = summed.split_last_chunk()?;
    let version = Version(u16::from_le_bytes(*version));
    let dialect = version.dialect()?;
    (*sum == sum_of(summed)).then_some(Verified { version, body, dialect })
}

impl Verified<'_> {
    pub fn to_entry(
        &self,
        key: &[u8],
        deadline: Option<Millis>,
        limits: Limits,
    ) -> Result<Entry, Problem> {
        let mut decoder = Decoder::new(self.body, self.dialect, limits);
        let tag = decoder.input.byte()?;
        let entry = decoder.value(tag, Header { key, deadline })?;
        let mut entry = entry.ok_or(Problem::Damaged("a collection has no elements"))?;
        // Anything else after the value is passed over, as other servers pass over this.
        let input = &mut decoder.input;
        if input.byte().is_ok_and(|it| it == opcode::AUX)
            && input.blob().is_ok_and(|name| name == ACTIVE_TIMES.as_bytes())
        {
            input.text(|times| set_active_times(&mut entry, times))??;
        }
        Ok(entry)
    }
}

fn sum_of(bytes: &[u8]) -> [u8; 8] {
    let mut digest = checksum();
    digest.update(bytes);
    digest.finalize().to_le_bytes()
}
