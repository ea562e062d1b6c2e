//! The line that a script may start with, such as `#!lua flags=no-writes`.

use crate::command::{Outcome, Stop};

/// What a script says of itself.
#[derive(Clone, Copy, Default)]
pub struct Shebang {
    pub no_writes: bool,
    pub allow_oom: bool,
}

impl Shebang {
    /// Splits off the line, if there is one. The rest keeps the line's end, and so its numbering.
    pub fn split(body: &[u8]) -> Outcome<(Option<Self>, &[u8])> {
        let Some(marked) = body.strip_prefix(b"#!") else { return Ok((None, body)) };
        let end = memchr::memchr(b'\n', marked).ok_or(Stop::error("ERR Invalid script shebang"))?;
        let (line, source) = marked.split_at(end);
        let mut words = line.split(u8::is_ascii_whitespace);
        let engine = words.next().unwrap_or_default();

        let mut shebang = Self::default();
        for option in words.filter(|word| !word.is_empty()) {
            match option.strip_prefix(b"flags=") {
                Some(b"") => {}
                Some(flags) => {
                    flags.split(|&byte| byte == b',').try_for_each(|flag| shebang.set(flag))?
                }
                None => return Err(Stop::joined(&[b"ERR Unknown lua shebang option: ", option])),
            }
        }
        if !engine.eq_ignore_ascii_case(b"lua") {
            return Err(Stop::joined(&[b"ERR Could not find scripting engine '", engine, b"'"]));
        }
        Ok((Some(shebang), source))
    }

    fn set(&mut self, flag: &[u8]) -> Outcome {
        match flag {
            b"no-writes" => self.no_writes = true,
            b"allow-oom" => self.allow_oom = true,
            // These only mean something on a replica, or in a cluster.
            b"allow-stale" | b"no-cluster" | b"allow-cross-slot-keys" => {}
            _ => return Err(Stop::joined(&[b"ERR Unexpected flag in script shebang: ", flag])),
        }
        Ok(())
    }
}
