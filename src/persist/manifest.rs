//! Redis 7's manifest, which says which files of a directory make up the append-only file.
//!
//! ```text
//! file appendonly.aof.2.base.rdb seq 2 type b      the data at one moment
//! file appendonly.aof.1.incr.aof seq 1 type h      history: no longer needed, and to be removed
//! file appendonly.aof.2.incr.aof seq 2 type i      what has happened since
//! ```

use std::fmt::{self, Display};
use std::fs;
use std::path::Path;

use super::disk;
use super::error::{Error, cannot};
use crate::resp::split_words;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Manifest {
    pub base: Option<Part>,
    /// Oldest first.
    pub increments: Vec<Part>,
    pub history: Vec<Part>,
}

/// A file beside the manifest.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub name: String,
    pub sequence: u64,
}

impl Manifest {
    /// `None` if there is no such file.
    pub fn read(path: &Path) -> Result<Option<Self>, Error> {
        let text = disk::if_there(fs::read(path)).map_err(cannot("read", path))?;
        let Some(text) = text else { return Ok(None) };
        let manifest = Self::parse(&text, path)?;
        match manifest.left_out(path) {
            Some(name) => {
                Err(Error::LeftOut { path: path.to_owned(), offset: line_of(&name, &text), name })
            }
            None => Ok(Some(manifest)),
        }
    }

    /// The files that hold the data, in the order of their replay.
    pub fn live(&self) -> impl Iterator<Item = &Part> {
        self.base.iter().chain(&self.increments)
    }

    /// A manifest has no checksum, and is well formed still when it has lost a line, or a bit has
    /// turned `i` into `h`. That shows as a file with data, of a kind of which none is live.
    fn left_out(&self, path: &Path) -> Option<String> {
        let kind = match (&self.base, &self.increments[..]) {
            (None, [_, ..]) => ".base.",
            (Some(_), []) => ".incr.",
            _ => return None,
        };
        let prefix = path.file_name()?.to_str()?.strip_suffix("manifest")?;
        // A rewrite makes history of a base and an incremental file together.
        let history = if self.history.len() > 1 { &self.history[..] } else { &[] };
        fs::read_dir(disk::parent(path)).ok()?.flatten().find_map(|entry| {
            let name = entry.file_name().into_string().ok()?;
            let (_, format) = name.strip_prefix(prefix)?.split_once(kind)?;
            let has_data = matches!(format, "rdb" | "aof") && entry.metadata().ok()?.len() > 0;
            (has_data && self.live().chain(history).all(|it| it.name != name)).then_some(name)
        })
    }

    fn parse(text: &[u8], path: &Path) -> Result<Self, Error> {
        let damaged = |offset, line, problem| Error::Manifest {
            path: path.to_owned(),
            offset,
            line,
            problem,
        };
        let (mut manifest, mut offset) = (Self::default(), 0);
        for (index, line) in text.split_inclusive(|&it| it == b'\n').enumerate() {
            if !line.starts_with(b"#") && !line.trim_ascii().is_empty() {
                manifest.add(line).map_err(|problem| damaged(offset, index + 1, problem))?;
            }
            offset += line.len();
        }
        match manifest == Self::default() {
            true => Err(damaged(0, 1, "it names no file")),
            false => Ok(manifest),
        }
    }

    /// Fields come in any order, and those that later versions of Redis add are passed over.
    fn add(&mut self, line: &[u8]) -> Result<(), &'static str> {
        let words = split_words(line).ok_or("a quote is not closed")?;
        let field = |name: &str| {
            let mut pairs = words.as_chunks::<2>().0.iter();
            let [_, value] = pairs.find(|it| it[0].eq_ignore_ascii_case(name.as_bytes()))?;
            str::from_utf8(value).ok()
        };
        let sequence = field("seq").and_then(|it| it.parse::<u32>().ok()).map(u64::from);
        let (Some(name), Some(sequence), Some(kind)) = (field("file"), sequence, field("type"))
        else {
            return Err("expected `file NAME seq NUMBER type LETTER`");
        };
        if !disk::is_plain_name(name) {
            return Err("a file must be named without a path");
        }
        if self.live().chain(&self.history).any(|it| it.name == name) {
            return Err("a file is named twice");
        }
        let part = Part { name: name.to_owned(), sequence };
        match kind {
            "b" if self.base.is_some() => return Err("there is a second base"),
            "b" => self.base = Some(part),
            "i" if self.increments.last().is_some_and(|it| it.sequence >= sequence) => {
                return Err("the incremental files are out of order");
            }
            "i" => self.increments.push(part),
            "h" => self.history.push(part),
            _ => return Err("the type must be b, i or h"),
        }
        Ok(())
    }
}

/// The offset of the line that has this name, or else of the end.
fn line_of(name: &str, text: &[u8]) -> usize {
    let lines = text.split_inclusive(|&it| it == b'\n');
    lines
        .take_while(|it| memchr::memmem::find(it, name.as_bytes()).is_none())
        .map(<[u8]>::len)
        .sum()
}

impl Display for Manifest {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let kinds = [(self.base.as_slice(), 'b'), (&self.history, 'h'), (&self.increments, 'i')];
        for (parts, kind) in kinds {
            for Part { name, sequence } in parts {
                let escaped = name.as_bytes().escape_ascii().to_string();
                let quote = if escaped == *name && !name.contains(' ') { "" } else { "\"" };
                writeln!(out, "file {quote}{escaped}{quote} seq {sequence} type {kind}")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Manifest, String> {
        Manifest::parse(text.as_bytes(), Path::new("m")).map_err(|it| it.to_string())
    }

    #[test]
    fn a_manifest_is_written_as_it_was_read() {
        let text = "file \"a \\\"b\\\" \\xc3\\xa9.rdb\" seq 2 type b\n\
                    file old seq 1 type h\n\
                    file one seq 3 type i\n\
                    file two seq 4 type i\n";
        let manifest = parse(text).unwrap();

        let names: Vec<_> = manifest.live().map(|it| &it.name).collect();
        assert_eq!(names, ["a \"b\" é.rdb", "one", "two"]);
        assert_eq!(manifest.to_string(), text);
    }

    #[test]
    fn comments_blank_lines_and_unknown_fields_are_passed_over() {
        let manifest = parse("# note\ntype i seq 1 file one startoffset 0\n \n").unwrap();

        assert_eq!(manifest.to_string(), "file one seq 1 type i\n");
    }

    #[test]
    fn a_damaged_line_is_named() {
        for line in [
            "file ../up seq 2 type h",
            "file one seq 2 type h",
            "file two seq 1 type i",
            "file two seq 2 type x",
            "file two seq 2",
            "file \"two seq 2 type i",
        ] {
            let error = parse(&format!("file one seq 1 type i\n{line}\n")).unwrap_err();
            assert!(error.contains("offset 22 (line 2)"), "{error}");
        }
        assert!(parse("").unwrap_err().contains("names no file"));
    }
}
