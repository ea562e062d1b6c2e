//! The line before each batch, with its length and its checksum:
//!
//! ```text
//! #LEVEE:000000000038:5f1c0de2a4b37e91:9c04a7d3\r\n
//!        length       XXH3 of the batch  the low half of XXH3 of the two fields before
//! ```
//!
//! The last field is what tells a changed length from a batch that was cut short. It leaves the tag
//! out, so that a line whose tag has changed is still known for a frame.

use xxhash_rust::xxh3::xxh3_64;

pub const FRAME_BYTES: usize = 47;

const BLANK: [u8; FRAME_BYTES] = *b"#LEVEE:............:................:........\r\n";
pub const TAG: &[u8] = b"#LEVEE:";
const LEN: std::ops::Range<usize> = 7..19;
const CHECKSUM: std::ops::Range<usize> = 20..36;
const SEAL: std::ops::Range<usize> = 37..45;

/// The line to write before a batch of whole units.
pub fn frame(batch: &[u8]) -> [u8; FRAME_BYTES] {
    Frame { len: batch.len() as u64, checksum: xxh3_64(batch) }.line()
}

#[derive(Clone, Copy)]
pub struct Frame {
    pub len: u64,
    pub checksum: u64,
}

pub enum Annotation {
    Frame(Frame),
    DamagedFrame,
    /// Another program's, or too short to tell.
    Other,
}

impl Frame {
    /// Reads the annotation that `bytes` start with.
    pub fn read(bytes: &[u8]) -> Annotation {
        let Some(line) = bytes.first_chunk::<FRAME_BYTES>() else {
            return Annotation::Other;
        };
        let number = |digits| u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
        let fields = number(&line[LEN]).zip(number(&line[CHECKSUM]));
        match fields.map(|(len, checksum)| Self { len, checksum }).map(|it| (it, it.line())) {
            Some((frame, due)) if due == *line => Annotation::Frame(frame),
            Some((_, due)) if due[SEAL] == line[SEAL] => Annotation::DamagedFrame,
            _ if line.starts_with(TAG) => Annotation::DamagedFrame,
            _ => Annotation::Other,
        }
    }

    fn line(self) -> [u8; FRAME_BYTES] {
        let mut line = BLANK;
        write_hex(&mut line[LEN], self.len);
        write_hex(&mut line[CHECKSUM], self.checksum);
        let seal = xxh3_64(&line[LEN.start..CHECKSUM.end]);
        write_hex(&mut line[SEAL], seal);
        line
    }
}

/// Writes as many of the low digits as fit.
fn write_hex(field: &mut [u8], number: u64) {
    let bytes = &number.to_be_bytes()[size_of::<u64>() - field.len() / 2..];
    hex::encode_to_slice(bytes, field).expect("a field has two digits for each byte");
}
