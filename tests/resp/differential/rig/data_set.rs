//! Compares everything that the servers hold, so that a wrong effect shows even if no later
//! command happens to read it.

use super::pair::Pair;
use crate::support::{Command, Value, read_whole};

const DATABASES: usize = 16;

/// Leaves database 0 selected.
pub fn compare(pair: &mut Pair) {
    let select = |database| Command::from(format!("SELECT {database}"));
    let listings = pair.ask((0..DATABASES).flat_map(|it| [select(it), "KEYS *".into()]));
    for (database, answers) in listings.chunks(2).enumerate() {
        let keys = answers[1].items();
        if !keys.is_empty() {
            pair.submit(select(database));
            compare_keys(pair, keys);
        }
    }
    pair.submit(select(0));
    pair.flush();
}

fn compare_keys(pair: &mut Pair, keys: &[Value]) {
    let mut questions: Vec<_> =
        keys.iter().map(|key| Command::from("TYPE").arg(key.bytes())).collect();
    questions.sort_by(|a, b| a.0.cmp(&b.0));
    let types = pair.ask(questions.clone());
    for (question, kind) in questions.iter().zip(types) {
        pair.submit(read_whole(&kind, &question.0[1]));
        pair.submit(question.on_key("OBJECT ENCODING", ""));
        pair.submit(question.on_key("PEXPIRETIME", ""));
    }
}
