//! A command as its words, made from a line of text or from bytes.

use std::fmt;
use std::io::Write;

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Command(pub Vec<Vec<u8>>);

impl Command {
    /// Adds one word, whatever its bytes.
    pub fn arg(mut self, word: impl AsRef<[u8]>) -> Self {
        self.0.push(word.as_ref().to_vec());
        self
    }

    pub fn args(self, words: impl IntoIterator<Item: AsRef<[u8]>>) -> Self {
        words.into_iter().fold(self, Self::arg)
    }

    /// What goes over the wire.
    pub fn bytes(&self) -> Vec<u8> {
        let mut bytes = format!("*{}\r\n", self.0.len()).into_bytes();
        for word in &self.0 {
            write!(bytes, "${}\r\n", word.len()).unwrap();
            bytes.extend_from_slice(word);
            bytes.extend_from_slice(b"\r\n");
        }
        bytes
    }
}

/// Splits at white space. A word that opens with `'` or `"` runs to the next quote of that kind.
impl From<&str> for Command {
    fn from(line: &str) -> Self {
        let mut command = Self::default();
        let mut rest = line.trim_start();
        while let Some(first) = rest.chars().next() {
            let (word, after) = match first {
                '\'' | '"' => rest[1..].split_once(first).expect("a quote is left open"),
                _ => rest.split_once(char::is_whitespace).unwrap_or((rest, "")),
            };
            command = command.arg(word);
            rest = after.trim_start();
        }
        command
    }
}

impl From<String> for Command {
    fn from(line: String) -> Self {
        line.as_str().into()
    }
}

impl From<&String> for Command {
    fn from(line: &String) -> Self {
        line.as_str().into()
    }
}

impl From<&Command> for Command {
    fn from(command: &Command) -> Self {
        command.clone()
    }
}

/// Takes each element as one word.
impl<Word: AsRef<[u8]>, const N: usize> From<[Word; N]> for Command {
    fn from(words: [Word; N]) -> Self {
        Self::default().args(words)
    }
}

/// A line that can be pasted into redis-cli.
impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, word) in self.0.iter().enumerate() {
            let is_plain = |byte: &u8| byte.is_ascii_graphic() && !br#"'"\"#.contains(byte);
            let quote = if !word.is_empty() && word.iter().all(is_plain) { "" } else { "\"" };
            let space = if index == 0 { "" } else { " " };
            write!(f, "{space}{quote}{}{quote}", word.escape_ascii())?;
        }
        Ok(())
    }
}
