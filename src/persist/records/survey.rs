//! Finds how much of a file is sound, and tells a torn end from damage.
//!
//! An end is torn if it is the start of a record, with or without zeros after it: those are blocks
//! that a power cut kept from being written. Under frames, no change of one byte looks like that.

use std::io::{self, Read, Seek, SeekFrom};

use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use super::Ending;
use super::frame::{Annotation, FRAME_BYTES, Frame, TAG};
use super::window::{STEP_BYTES, Window};

/// Redis reads no longer line as one annotation.
const MAX_ANNOTATION_BYTES: usize = 1023;

const CHANGED_BATCH: &str = "the batch that starts there does not match its checksum";

/// Why the next record is not sound.
enum Flaw {
    Torn,
    Damaged(String),
    Io(io::Error),
}

impl From<io::Error> for Flaw {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

fn damaged<T>(cause: impl Into<String>) -> Result<T, Flaw> {
    Err(Flaw::Damaged(cause.into()))
}

struct Survey<R> {
    /// It ends before any zeros that end the file.
    window: Window<R>,
    end: u64,
    zeros: u64,
    /// Only between frames is a transaction looked for: a batch is whole units.
    is_in_transaction: bool,
}

/// Returns the offset up to which the file is sound, and what is there.
pub fn survey(mut file: impl Read + Seek, start: u64) -> io::Result<(u64, Ending)> {
    let len = file.seek(SeekFrom::End(0))?;
    let end = start_of_zeros(&mut file, start, len)?;
    let window = Window::new(file, start..end)?;
    let mut survey = Survey { window, end, zeros: len - end, is_in_transaction: false };
    let mut sound = start;
    while let offset = survey.window.offset()
        && offset < end
    {
        match survey.pass_record() {
            Ok(()) if survey.is_in_transaction => {}
            Ok(()) => sound = survey.window.offset(),
            Err(Flaw::Torn) => break,
            Err(Flaw::Damaged(cause)) => return Ok((sound, Ending::Damaged { offset, cause })),
            Err(Flaw::Io(error)) => return Err(error),
        }
    }
    Ok((sound, if sound == len { Ending::Whole } else { Ending::Torn }))
}

fn start_of_zeros(file: &mut (impl Read + Seek), start: u64, mut end: u64) -> io::Result<u64> {
    while end > start {
        let from = end.saturating_sub(STEP_BYTES as u64).max(start);
        let mut window = Window::new(&mut *file, from..end)?;
        if let Some(last) = window.at_least(STEP_BYTES)?.iter().rposition(|&it| it != 0) {
            return Ok(from + last as u64 + 1);
        }
        end = from;
    }
    Ok(end)
}

impl<R: Read + Seek> Survey<R> {
    fn pass_record(&mut self) -> Result<(), Flaw> {
        match self.window.at_least(FRAME_BYTES)? {
            [b'*', ..] => self.pass_command(),
            line @ [b'#', ..] => match Frame::read(line) {
                Annotation::Frame(frame) => self.pass_batch(frame),
                Annotation::DamagedFrame => damaged("a batch's checksum line has changed"),
                Annotation::Other => self.pass_annotation(),
            },
            _ => damaged("neither a command nor an annotation starts there"),
        }
    }

    fn pass_batch(&mut self, Frame { len, checksum }: Frame) -> Result<(), Flaw> {
        if self.is_in_transaction {
            return damaged("a batch starts inside a transaction");
        }
        self.window.pass(FRAME_BYTES);
        match (self.window.offset() + len).saturating_sub(self.end) {
            0 if self.checksum_of(len)? == checksum => Ok(()),
            0 => damaged(CHANGED_BATCH),
            // All of it is there, but for a last byte that has become a zero.
            1 if self.zeros == 1 => damaged(CHANGED_BATCH),
            _ => Err(Flaw::Torn),
        }
    }

    /// Passes that many bytes.
    fn checksum_of(&mut self, mut len: u64) -> io::Result<u64> {
        if let Some(whole) = self.window.bytes().get(..len as usize) {
            let checksum = xxh3_64(whole);
            self.window.pass(len as usize);
            return Ok(checksum);
        }
        let mut hasher = Xxh3Default::new();
        while len > 0 {
            let bytes = self.window.at_least(1)?;
            let piece = &bytes[..bytes.len().min(len as usize)];
            hasher.update(piece);
            let passed = Some(piece.len()).filter(|&it| it > 0);
            let passed = passed.ok_or(io::ErrorKind::UnexpectedEof)?;
            self.window.pass(passed);
            len -= passed as u64;
        }
        Ok(hasher.digest())
    }

    fn pass_annotation(&mut self) -> Result<(), Flaw> {
        let bytes = self.window.at_least(MAX_ANNOTATION_BYTES)?;
        let is_text = |it: &&u8| !it.is_ascii_control() || matches!(it, b'\r' | b'\t');
        let len = bytes.iter().take(MAX_ANNOTATION_BYTES - 1).take_while(is_text).count();
        match bytes.get(len) {
            None => Err(Flaw::Torn),
            Some(b'\n') if !bytes.starts_with(TAG) => {
                self.window.pass(len + 1);
                Ok(())
            }
            Some(_) => damaged("an annotation is not one line of text"),
        }
    }

    /// One that has no frame, and so only its shape to vouch for it.
    fn pass_command(&mut self) -> Result<(), Flaw> {
        let len = match self.window.command()? {
            Ok(Some(len)) => len,
            Ok(None) if ends_in_other_records(self.window.bytes()) => {
                return damaged("a length reaches past the records that follow it");
            }
            Ok(None) => return Err(Flaw::Torn),
            Err(error) => return damaged(format!("a command is malformed: {error}")),
        };
        let command = &self.window.bytes()[..len];
        let opens = command.eq_ignore_ascii_case(b"*1\r\n$5\r\nmulti\r\n");
        let closes = command.eq_ignore_ascii_case(b"*1\r\n$4\r\nexec\r\n");
        match self.is_in_transaction {
            _ if matches!(command[1], b'0' | b'-') => return damaged("a command has no words"),
            true if opens => return damaged("a transaction starts inside another"),
            false if closes => return damaged("a transaction ends that has not started"),
            was_open => self.is_in_transaction = opens || (was_open && !closes),
        }
        self.window.pass(len);
        Ok(())
    }
}

/// Whether what seems to be an unfinished command is more likely to be the rest of a finished file.
fn ends_in_other_records(tail: &[u8]) -> bool {
    let mut lines = memchr::memmem::find_iter(tail, b"\r\n").map(|at| &tail[at + 2..]);
    tail.ends_with(b"\r\n") && lines.any(|it| it.starts_with(TAG) || starts_command(it))
}

fn starts_command(bytes: &[u8]) -> bool {
    let [b'*', rest @ ..] = bytes else { return false };
    let digits = rest.iter().take_while(|it| it.is_ascii_digit()).count();
    digits > 0 && rest[digits..].starts_with(b"\r\n$")
}

/// How many commands start from an offset on, as far as that can be told of a damaged file.
pub fn count_commands(file: impl Read + Seek, from: u64) -> io::Result<u64> {
    let (mut window, mut count) = (Window::new(file, from..u64::MAX)?, 0);
    while let bytes @ [_, ..] = window.at_least(FRAME_BYTES)? {
        let rest_of_line = memchr::memchr(b'\n', bytes).map_or(bytes.len(), |it| it + 1);
        let mut len = None;
        if starts_command(bytes) {
            count += 1;
            len = window.command()?.ok().flatten();
        }
        window.pass(len.unwrap_or(rest_of_line));
    }
    Ok(count)
}
