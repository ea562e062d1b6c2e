//! Fills templates in. The same seed gives the same commands, whatever the servers answer.
//!
//! A step of one command is sometimes garbled, which is where wrong arities and misplaced options
//! come from. A step of several commands is a scenario, and is sent as it was written.
//!
//! These holes need memory, and so are built in:
//!
//! | Hole | Gives |
//! |---|---|
//! | `{family}` | The family's name, or in a run of several sometimes one that they share |
//! | `{it}` | A `{key}`, the same one throughout the step |
//! | `{serial}` | A number higher than any that it gave before |
//! | `{recent}` | One of the last few values of `{serial}` |
//! | `{any}` | A step of some family in the run other than this one |

use std::collections::HashMap;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use super::grammar::{self, Alternative, Node};
use super::words::is_key;
use super::{Family, hazards, vocabulary};
use crate::support::Command;

const GARBLED: f64 = 0.08;
const IN_ANOTHER_CASE: f64 = 0.05;
const ON_A_SHARED_KEY: f64 = 0.1;
const RECENT_SERIALS: u64 = 40;

/// A family, parsed.
struct Table {
    name: &'static str,
    holes: HashMap<&'static str, Vec<Alternative>>,
    templates: Vec<Alternative>,
}

impl Table {
    fn new(family: &Family) -> Self {
        let holes = vocabulary::HOLES.iter().chain(family.holes);
        Self {
            name: family.name,
            holes: holes.map(|&(name, template)| (name, grammar::parse(template))).collect(),
            templates: family.templates.iter().flat_map(|it| grammar::parse(it)).collect(),
        }
    }
}

pub struct Generator {
    tables: Vec<Table>,
    state: State,
}

struct State {
    random: Xoshiro256PlusPlus,
    serial: u64,
}

impl Generator {
    pub fn new(families: &[&Family], seed: u64) -> Self {
        Self {
            tables: families.iter().map(|family| Table::new(family)).collect(),
            state: State { random: SeedableRng::seed_from_u64(seed), serial: RECENT_SERIALS },
        }
    }

    pub fn step(&mut self) -> Vec<Command> {
        let table = self.tables.choose(&mut self.state.random).unwrap();
        draw(&self.tables, table, &mut self.state)
    }
}

/// Tries until it has a step that is safe to send.
fn draw(tables: &[Table], table: &Table, state: &mut State) -> Vec<Command> {
    loop {
        let mut step = Step { tables, table, state, done: Vec::new(), words: Vec::new(), it: None };
        step.one_of(&table.templates);
        if step.done.is_empty() && step.state.random.random_bool(GARBLED) {
            step.garble();
        }
        step.end_command();
        if hazards::are_absent(&step.done) {
            return step.done;
        }
    }
}

struct Step<'a> {
    tables: &'a [Table],
    table: &'a Table,
    state: &'a mut State,
    done: Vec<Command>,
    /// Of the command under way.
    words: Vec<Vec<u8>>,
    it: Option<Vec<u8>>,
}

impl Step<'_> {
    fn expand(&mut self, node: &Node) {
        let random = &mut self.state.random;
        match node {
            Node::Literal(bytes) => self.words.push(bytes.clone()),
            Node::Keyword(text) => self.keyword(text),
            Node::Hole(name) => self.fill(name),
            Node::Integer(range) => {
                self.words.push(random.random_range(range.clone()).to_string().into());
            }
            Node::Run(length, letter) => {
                self.words.push(vec![*letter; random.random_range(length.clone()) as usize]);
            }
            Node::Bytes(length) => {
                let length = random.random_range(length.clone());
                self.words.push((0..length).map(|_| random.random()).collect());
            }
            Node::Word(pieces) => {
                let start = self.words.len();
                self.expand_all(pieces);
                let word = self.words.split_off(start).concat();
                self.words.push(word);
            }
            Node::OneOf(alternatives) => self.one_of(alternatives),
            Node::SomeOf(alternatives) => self.some_of(alternatives),
            Node::Repeat(node, times) => {
                (0..random.random_range(times.clone())).for_each(|_| self.expand(node));
            }
            Node::NextCommand => self.end_command(),
        }
    }

    fn expand_all(&mut self, nodes: &[Node]) {
        nodes.iter().for_each(|node| self.expand(node));
    }

    fn one_of(&mut self, alternatives: &[Alternative]) {
        let chosen = alternatives.choose_weighted(&mut self.state.random, |it| it.weight);
        self.expand_all(&chosen.unwrap().nodes);
    }

    fn some_of(&mut self, alternatives: &[Alternative]) {
        let random = &mut self.state.random;
        let mut chosen: Vec<_> = alternatives.iter().filter(|_| random.random_bool(0.35)).collect();
        if random.random_bool(0.05) {
            chosen.extend(alternatives.choose(random));
        }
        chosen.shuffle(random);
        chosen.iter().for_each(|alternative| self.expand_all(&alternative.nodes));
    }

    fn keyword(&mut self, text: &str) {
        let mut word = Vec::from(text);
        if self.state.random.random_bool(IN_ANOTHER_CASE) {
            word[self.state.random.random_range(0..2)..].make_ascii_lowercase();
        }
        self.words.push(word);
    }

    fn fill(&mut self, hole: &str) {
        let State { random, serial } = &mut *self.state;
        match hole {
            "family" => {
                let is_shared = self.tables.len() > 1 && random.random_bool(ON_A_SHARED_KEY);
                self.words.push(if is_shared { "shared" } else { self.table.name }.into());
            }
            "it" => match &self.it {
                Some(key) => self.words.push(key.clone()),
                None => {
                    self.fill("key");
                    self.it = self.words.last().cloned();
                }
            },
            "serial" => {
                *serial += 1;
                self.words.push(serial.to_string().into());
            }
            "recent" => {
                let recent = *serial - random.random_range(0..RECENT_SERIALS);
                self.words.push(recent.to_string().into());
            }
            "any" => {
                let others = self.tables.iter().filter(|other| other.name != self.table.name);
                let other = *others.collect::<Vec<_>>().choose(random).unwrap();
                self.done.extend(draw(self.tables, other, self.state));
            }
            _ => {
                let alternatives = self.table.holes.get(hole);
                self.one_of(alternatives.unwrap_or_else(|| panic!("no hole is named {hole}")));
            }
        }
    }

    /// Leaves the command's name alone, and puts no other key in the place of one.
    fn garble(&mut self) {
        let length = self.words.len();
        let place = self.state.random.random_range(1..length.max(2));
        match self.state.random.random_range(0..6) {
            _ if length == 1 => self.fill("junk"),
            0 => self.words.truncate(place),
            1 => drop(self.words.remove(place)),
            2 => self.words.swap(place, (place + 1).min(length - 1)),
            3 => self.words.extend_from_within(place..),
            4 if !is_key(&self.words[place]) => {
                self.fill("junk");
                self.words.swap_remove(place);
            }
            _ => self.fill("junk"),
        }
    }

    fn end_command(&mut self) {
        if !self.words.is_empty() {
            self.done.push(Command(std::mem::take(&mut self.words)));
        }
    }
}
