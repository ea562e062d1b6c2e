//! The words of a request that was typed, with quotes as redis-cli has them.

/// `None` if a quote is left open, or is not followed by a space.
pub fn split(mut line: &[u8]) -> Option<Vec<Vec<u8>>> {
    let mut words = Vec::new();
    loop {
        line = line.trim_ascii_start();
        if line.is_empty() {
            return Some(words);
        }
        let ends_bare = |it: &u8| it.is_ascii_whitespace() || matches!(it, b'"' | b'\'');
        let (bare, rest) = line.split_at(line.iter().position(ends_bare).unwrap_or(line.len()));
        let mut word = bare.to_vec();
        line = match rest {
            [quote @ (b'"' | b'\''), quoted @ ..] => unquote(quoted, *quote, &mut word)?,
            _ => rest,
        };
        words.push(word);
    }
}

/// Returns what follows the closing quote.
fn unquote<'a>(mut text: &'a [u8], quote: u8, word: &mut Vec<u8>) -> Option<&'a [u8]> {
    loop {
        let mut byte = [0];
        let len = match (quote, text) {
            (_, []) => return None,
            (_, [first, rest @ ..]) if *first == quote => {
                return rest.first().is_none_or(u8::is_ascii_whitespace).then_some(rest);
            }
            (b'"', [b'\\', b'x', high, low, ..])
                if hex::decode_to_slice([*high, *low], &mut byte).is_ok() =>
            {
                4
            }
            (b'"', [b'\\', escaped, ..]) | (_, [b'\\', escaped @ b'\'', ..]) => {
                byte[0] = match escaped {
                    b'n' => b'\n',
                    b'r' => b'\r',
                    b't' => b'\t',
                    b'b' => 0x08,
                    b'a' => 0x07,
                    other => *other,
                };
                2
            }
            (_, [first, ..]) => {
                byte[0] = *first;
                1
            }
        };
        word.extend(byte);
        text = &text[len..];
    }
}
