//! A client whose writes can be audited.
//!
//! Its step number `n` adds `n` to one account in each of its books. So the books show how many
//! steps have been made, and also any step that is missing, doubled or only partly there.

use std::time::Instant;

use crate::support::{Client, Command, Value};

/// More than a packed hash or sorted set has.
const ACCOUNTS: u64 = 1500;
const OTHER_DATABASE: &str = "5";
const SCRIPT: &str = "redis.call('incrby', KEYS[1], ARGV[2])
                      redis.call('hincrby', KEYS[2], ARGV[1], ARGV[2])
                      redis.call('zincrby', KEYS[3], ARGV[2], ARGV[1])";

#[derive(Clone, Copy, Debug)]
pub enum Manner {
    Plain,
    Pipelined,
    Transaction,
    PipelinedTransactions,
    Script,
}

impl Manner {
    pub const ALL: [Self; 5] = [
        Self::Plain,
        Self::Pipelined,
        Self::Transaction,
        Self::PipelinedTransactions,
        Self::Script,
    ];

    fn steps_at_once(self) -> u64 {
        match self {
            Self::Pipelined => 64,
            Self::PipelinedTransactions => 8,
            Self::Plain | Self::Transaction | Self::Script => 1,
        }
    }

    fn books(self) -> &'static [Book] {
        match self {
            Self::Plain | Self::Pipelined => &[Book::Strings],
            Self::Script => &[Book::Strings, Book::Hash, Book::SortedSet],
            _ => &[Book::Strings, Book::Hash, Book::SortedSet, Book::HashInOtherDatabase],
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Book {
    /// A key for each account, so that they lie in all shards.
    Strings,
    Hash,
    SortedSet,
    HashInOtherDatabase,
}

pub struct Writer {
    pub manner: Manner,
    /// How many steps the server had when this one started, and how many have been sent in all.
    first: u64,
    sent: u64,
    /// For each step since `first`.
    acknowledged_at: Vec<Instant>,
}

impl Writer {
    pub fn new(manner: Manner) -> Self {
        Self { manner, first: 0, sent: 0, acknowledged_at: Vec::new() }
    }

    pub fn acknowledged_steps(&self) -> u64 {
        self.acknowledged_at.len() as u64
    }

    pub fn write_until_cut_off(&mut self, mut client: Client) -> Option<()> {
        loop {
            let numbers = self.sent + 1..=self.sent + self.manner.steps_at_once();
            self.sent = *numbers.end();
            let steps: Vec<_> = numbers.map(|number| self.step(number)).collect();
            let bytes: Vec<u8> = steps.iter().flatten().flat_map(Command::bytes).collect();
            client.try_write(bytes).then_some(())?;
            for step in steps {
                for command in step {
                    let reply = client.try_receive().ok()?;
                    assert!(!matches!(reply, Value::Error(_)), "{command:?} got {reply}");
                }
                self.acknowledged_at.push(Instant::now());
            }
        }
    }

    /// Asserts that all books show the same first steps and nothing else, and counts those.
    pub fn steps_in(&self, client: &mut Client) -> u64 {
        let books = self.manner.books().iter().map(|&book| (book, self.balances(client, book)));
        let books: Vec<_> = books.collect();
        let steps = (2 * books[0].1.iter().sum::<u64>()).isqrt();
        let mut expected = vec![0; ACCOUNTS as usize];
        (1..=steps).for_each(|number| expected[(number % ACCOUNTS) as usize] += number);
        for (book, balances) in books {
            let wrong = balances.iter().zip(&expected).position(|(found, due)| found != due);
            assert_eq!(wrong, None, "an account in {book:?} of {:?}, at step {steps}", self.manner);
        }
        steps
    }

    /// Makes ready for a server that has so many steps. If it has lost any that were acknowledged,
    /// tells when the first of them was.
    pub fn go_on_from(&mut self, steps: u64) -> Option<Instant> {
        let possible = self.first..=self.sent;
        assert!(possible.contains(&steps), "{:?} has {steps} steps, not {possible:?}", self.manner);
        let first_lost = self.acknowledged_at.get((steps - self.first) as usize).copied();
        *self = Self { first: steps, sent: steps, ..Self::new(self.manner) };
        first_lost
    }

    fn step(&self, number: u64) -> Vec<Command> {
        let (account, amount) = (&(number % ACCOUNTS).to_string(), &number.to_string());
        let [string, hash, sorted_set] = &[account, "hash", "zset"].map(|name| self.key(name));
        match self.manner {
            Manner::Plain | Manner::Pipelined => vec![["INCRBY", string, amount].into()],
            Manner::Script => {
                vec![["EVAL", SCRIPT, "3", string, hash, sorted_set, account, amount].into()]
            }
            Manner::Transaction | Manner::PipelinedTransactions => vec![
                ["MULTI"].into(),
                ["INCRBY", string, amount].into(),
                ["HINCRBY", hash, account, amount].into(),
                ["SELECT", OTHER_DATABASE].into(),
                ["HINCRBY", hash, account, amount].into(),
                ["SELECT", "0"].into(),
                ["ZINCRBY", sorted_set, amount, account].into(),
                ["EXEC"].into(),
            ],
        }
    }

    fn balances(&self, client: &mut Client, book: Book) -> Vec<u64> {
        let accounts = (0..ACCOUNTS).map(|account| account.to_string());
        let of =
            |command: &str, name| Command::from(command).arg(self.key(name)).args(accounts.clone());
        let (database, command) = match book {
            Book::Strings => ("0", Command::from("MGET").args(accounts.map(|it| self.key(&it)))),
            Book::Hash => ("0", of("HMGET", "hash")),
            Book::SortedSet => ("0", of("ZMSCORE", "zset")),
            Book::HashInOtherDatabase => (OTHER_DATABASE, of("HMGET", "hash")),
        };
        client.run(["SELECT", database]).is_ok();
        let balance = |it: &Value| if it.is_missing() { 0 } else { it.text().parse().unwrap() };
        client.run(command).items().iter().map(balance).collect()
    }

    fn key(&self, name: &str) -> String {
        format!("{:?}:{name}", self.manner)
    }
}
