//! A connection to each server. Commands gather into a batch, which goes to both as one pipeline.
//!
//! Whatever comes in twos here has Levee's first and the reference's second.

use std::fmt::Write;

use super::dialogues::{self, Dialogue};
use super::words::is_key;
use super::{hazards, older, unspecified};
use crate::support::{Client, Command, Value};

const BATCH_LENGTH: usize = 200;
const COMMANDS_IN_A_REPORT: usize = 30;

pub struct Pair {
    clients: [Client; 2],
    /// What it takes to repeat this round.
    round: String,
    is_older: bool,
    batch: Vec<Command>,
    /// Every command answered so far.
    history: Vec<Command>,
    /// What EXEC will answer for, while a transaction is open.
    queued: Option<Vec<Command>>,
    /// Whether the last answers to OBJECT ENCODING promise an order.
    is_packed: bool,
}

impl Pair {
    pub fn new(clients: [Client; 2], round: String, is_older: bool) -> Self {
        let (batch, history) = (Vec::new(), Vec::new());
        Self { clients, round, is_older, batch, history, queued: None, is_packed: false }
    }

    pub fn take_step(&mut self, step: Vec<Command>) {
        for command in if self.is_older { older::adapt(step) } else { step } {
            match dialogues::for_command(&command) {
                Some(dialogue) => self.hold(dialogue, &command),
                None => self.submit(command),
            }
        }
    }

    /// Has a command sent, and its replies compared, sooner or later.
    pub fn submit(&mut self, command: Command) {
        // Valkey 9.1 can stall on a long pipeline behind a command that blocks.
        let ends_batch = hazards::timeouts(&command).next().is_some();
        self.batch.extend(unspecified::with_companions(command));
        if ends_batch || self.batch.len() >= BATCH_LENGTH {
            self.flush();
        }
    }

    /// A dialogue needs its answers at once, so none is held inside a transaction.
    fn hold(&mut self, dialogue: Dialogue, command: &Command) {
        self.flush();
        if self.queued.is_none() {
            dialogue(self, command);
        }
    }

    pub fn flush(&mut self) {
        self.ask([]);
    }

    /// Sends these behind the batch, compares all replies, and returns Levee's to these.
    pub fn ask(&mut self, questions: impl IntoIterator<Item = Command>) -> Vec<Value> {
        let mut batch = std::mem::take(&mut self.batch);
        let submitted = batch.len();
        batch.extend(questions);
        self.send(&batch);
        let mut answers = Vec::new();
        for (index, command) in batch.iter().enumerate() {
            let replies = self.receive(command);
            if index >= submitted {
                answers.push(replies[0].clone());
            }
            self.follow(command, replies);
        }
        answers
    }

    /// Runs a command on both servers, and leaves the comparing to the caller.
    pub fn run(&mut self, command: &Command) -> [Value; 2] {
        self.send(std::slice::from_ref(command));
        self.receive(command)
    }

    pub fn clients(&mut self) -> &mut [Client; 2] {
        &mut self.clients
    }

    fn send(&mut self, commands: &[Command]) {
        let bytes = commands.iter().map(Command::bytes).collect::<Vec<_>>().concat();
        for client in &mut self.clients {
            client.write(&bytes);
        }
    }

    fn receive(&mut self, command: &Command) -> [Value; 2] {
        self.history.push(command.clone());
        match self.clients.each_mut().map(Client::try_receive) {
            [Ok(ours), Ok(theirs)] => [ours, theirs],
            replies => {
                let shown = replies.map(|it| it.unwrap_or_else(|it| Value::Error(it.to_string())));
                self.fail("a server does not answer", command, &shown)
            }
        }
    }

    /// Keeps track of a transaction, so that each of EXEC's replies is judged by its own command.
    fn follow(&mut self, command: &Command, replies: [Value; 2]) {
        match (command.name().as_str(), replies) {
            ("EXEC", [Value::Array(ours), Value::Array(theirs)]) if ours.len() == theirs.len() => {
                let queued = self.queued.take().unwrap();
                for (command, replies) in queued.iter().zip(ours.into_iter().zip(theirs)) {
                    self.compare(command, replies.into());
                }
            }
            (name, replies) => {
                match (name, &replies[1]) {
                    ("MULTI", Value::Simple(_)) => self.queued = Some(Vec::new()),
                    ("EXEC", _) | ("DISCARD", Value::Simple(_)) => self.queued = None,
                    (_, Value::Simple(text)) if text == "QUEUED" => {
                        self.queued.as_mut().unwrap().push(command.clone());
                    }
                    _ => {}
                }
                self.compare(command, replies);
            }
        }
    }

    pub fn compare(&mut self, command: &Command, mut replies: [Value; 2]) {
        if command.name() == "OBJECT" {
            self.is_packed = unspecified::are_packed(&replies);
        }
        if replies[0] == replies[1] {
            return;
        }
        if self.is_older {
            older::reconcile(command, &mut replies);
        }
        unspecified::reconcile(command, self.is_packed, &mut replies);
        if replies[0] != replies[1] {
            self.fail("the replies differ", command, &replies);
        }
    }

    pub fn fail(&self, problem: &str, command: &Command, replies: &[Value; 2]) -> ! {
        let [ours, theirs] = excerpts(replies);
        let mut report = format!("{problem}\n{}\n\n", self.round);
        writeln!(report, "command:   {}", abridged(command)).unwrap();
        writeln!(report, "Levee:     {ours}\nreference: {theirs}\n").unwrap();
        writeln!(report, "The last commands on these keys:").unwrap();
        let related = self.history.iter().rev().filter(|earlier| bears_on(earlier, command));
        for earlier in related.take(COMMANDS_IN_A_REPORT).collect::<Vec<_>>().into_iter().rev() {
            writeln!(report, "    {}", abridged(earlier)).unwrap();
        }
        panic!("{report}");
    }
}

fn bears_on(earlier: &Command, command: &Command) -> bool {
    let mut keys = command.0.iter().filter(|word| is_key(word)).peekable();
    keys.peek().is_none()
        || keys.any(|key| earlier.0.contains(key))
        || matches!(earlier.name().as_str(), "FLUSHALL" | "FLUSHDB" | "SWAPDB")
}

fn abridged(command: &Command) -> String {
    excerpt(&format!("{command:?}"), 0)
}

/// Both replies, from a little before their first difference.
fn excerpts(replies: &[Value; 2]) -> [String; 2] {
    let texts = replies.each_ref().map(Value::to_string);
    let alike = texts[0].chars().zip(texts[1].chars()).take_while(|(a, b)| a == b).count();
    texts.map(|text| excerpt(&text, alike.saturating_sub(200)))
}

fn excerpt(text: &str, start: usize) -> String {
    let mut characters = text.chars().skip(start);
    let middle: String = characters.by_ref().take(400).collect();
    let dots = |is_cut| if is_cut { "..." } else { "" };
    format!("{}{middle}{}", dots(start > 0), dots(characters.next().is_some()))
}
