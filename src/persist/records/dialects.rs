//! The newer spellings in which Redis 8 and Valkey write what commands of 7.2 have done.

use crate::command::Argument;
use crate::resp::Args;

/// The same effect in words that Levee knows, if these are such a spelling.
pub fn translate<'a>(args: Args<'a>) -> Option<Vec<&'a [u8]>> {
    let without = |at: usize, len: usize| [&args[..at], &args[at + len..]].concat();
    let is_any = |word: &[u8], names: &[&str]| names.iter().any(|name| word.is(name));
    match &*args[0].keyword() {
        // It is written only if its condition held.
        b"set" => {
            let conditions = ["ifeq", "ifne", "ifdeq", "ifdne"];
            (3..args.len() - 1).find(|&at| is_any(args[at], &conditions)).map(|at| without(at, 2))
        }
        // Redis 8's HINCRBYFLOAT. With a deadline it is something that Levee cannot hold.
        b"hsetex" => {
            let options = args.get(2..)?.iter();
            let options = options.take_while(|it| is_any(it, &["keepttl", "fnx", "fxx"])).count();
            match &args[2 + options..] {
                [fields, _count, pairs @ ..] if fields.is("fields") => {
                    Some([&[b"HSET", args[1]], pairs].concat())
                }
                _ => None,
            }
        }
        // It names what trimming has always done to pending entries.
        b"xadd" | b"xtrim" => {
            (2..args.len()).find(|&at| args[at].is("keepref")).map(|at| without(at, 1))
        }
        _ => None,
    }
}
