//! Every other test of redis-benchmark, and six more commands, on small and on large data.

use anyhow::Result;

use super::MILLION;
use super::benchmark::Load;
use super::data::Kind::{self, Hash, HyperLogLog, List, Places, Set, SortedSet, Stream};
use super::data::{Collections, Data, Elements, FIRST_KEY};
use super::rates::{self, Case, Effect};
use crate::report::Target;
use crate::settings::Settings;

const PIPELINE: i64 = 64;
const REQUESTS: i64 = 300_000;
/// How many keys there are when small ones are read.
const FEW_KEYS: i64 = 1_000;
/// What a small collection gains or loses in a round, on average. It starts with `FEW_ELEMENTS` to
/// gain or `ELEMENTS` to lose, so chance neither empties it nor takes it past Valkey's packed form.
const CHANGES_PER_KEY: i64 = 40;
const FEW_ELEMENTS: i64 = 10;
const ELEMENTS: i64 = 100;

const ADDS: [(Kind, &str); 7] = [
    (List, "LPUSH key:? xxx"),
    (List, "RPUSH key:? xxx"),
    (Set, "SADD key:? element:?"),
    (Hash, "HSET key:? element:? xxx"),
    (SortedSet, "ZADD key:? ? element:?"),
    (HyperLogLog, "PFADD key:? element:?"),
    (Stream, "XADD key:? * field xxx"),
];
const POPS: [(Kind, &str); 4] =
    [(List, "LPOP key:?"), (List, "RPOP key:?"), (Set, "SPOP key:?"), (SortedSet, "ZPOPMIN key:?")];

pub async fn run(settings: &Settings) -> Result<()> {
    let mut suite = Suite { settings, cases: Vec::new() };
    suite.add_keyless();
    suite.add_strings("small", settings.scaled(FEW_KEYS));
    suite.add_strings("large", settings.scaled(MILLION));
    suite.add_changes();
    suite.add_small_reads();
    suite.add_large_reads();
    let introduction = format!(
        "Pipelines of {PIPELINE}. Small is one of many collections of up to about {ELEMENTS} \
         elements (600 for LRANGE), or {FEW_KEYS} strings; large is a million elements or strings."
    );
    rates::run(settings, "Other commands", &introduction, suite.cases).await
}

struct Suite<'a> {
    settings: &'a Settings,
    cases: Vec<Case>,
}

impl Suite<'_> {
    /// A command that does `cost` times the work of a plain one is sent that much less often.
    fn load(&self, template: &str, range: i64, cost: i64) -> Load {
        Load::new(template, range, PIPELINE, self.settings.scaled(REQUESTS / cost))
    }

    fn add(&mut self, name: String, data: Data, effect: Effect, load: Load) {
        self.cases.push(Case { name, data, effect, load, target: Target::AtLeast(1.0) });
    }

    fn add_keyless(&mut self) {
        for (name, template) in [
            ("PING_INLINE", "-t ping_inline"),
            ("PING_MBULK", "PING"),
            ("PUBLISH, one subscriber", "PUBLISH channel xxx"),
        ] {
            self.add(name.to_owned(), Data::Nothing, Effect::Keeps, self.load(template, 1, 1));
        }
    }

    fn add_strings(&mut self, label: &str, keys: i64) {
        // The reads come first, since the two servers get different random writes.
        for (template, cost) in [
            ("EVAL return(redis.call('GET',KEYS[1])) 1 key:?".to_owned(), 3),
            (format!("MGET{}", " key:?".repeat(10)), 4),
            ("INCR key:?".to_owned(), 1),
            (format!("MSET{}", " key:? xxx".repeat(10)), 6),
        ] {
            let (data, load) = (Data::Strings { keys, bytes: 3 }, self.load(&template, keys, cost));
            self.add(format!("{}, {label}", verb(&template)), data, Effect::Keeps, load);
        }
    }

    fn add_changes(&mut self) {
        let keys = self.settings.scaled(REQUESTS / CHANGES_PER_KEY);
        let million = self.settings.scaled(MILLION);
        let adds = ADDS.map(|(kind, template)| (kind, template, FEW_ELEMENTS));
        let pops = POPS.map(|(kind, template)| (kind, template, ELEMENTS));
        for (kind, template, size) in adds.into_iter().chain(pops) {
            let name = verb(template);
            let small = self.load(template, keys, 1);
            self.add(format!("{name}, small"), text(kind, keys, size), Effect::Changes, small);
            // About half of the random elements are new.
            let large = self.load(&template.replace("key:?", FIRST_KEY), 2 * million, 1);
            self.add(format!("{name}, large"), text(kind, 1, million), Effect::Changes, large);
        }
    }

    fn add_small_reads(&mut self) {
        let keys = self.settings.scaled(FEW_KEYS);
        let others = [
            ("ZRANGE by rank", SortedSet, "ZRANGE key:? 45 54 WITHSCORES", 4),
            ("ZRANGE by score", SortedSet, "ZRANGE key:? 45 +inf BYSCORE LIMIT 0 10", 4),
            ("GEOSEARCH", Places, "GEOSEARCH key:? FROMLONLAT 5 5 BYRADIUS 200 km ASC", 20),
        ];
        self.add_list_ranges("small", text(List, keys, 600), keys);
        for (name, kind, template, cost) in others {
            let load = self.load(template, keys, cost);
            self.add(format!("{name}, small"), text(kind, keys, ELEMENTS), Effect::Keeps, load);
        }
    }

    fn add_large_reads(&mut self) {
        let million = self.settings.scaled(MILLION);
        let middle = format!("ZRANGE key:? {} {} WITHSCORES", million / 2, million / 2 + 9);
        let others = [
            ("ZRANGE by rank", SortedSet, middle.as_str(), 4),
            ("ZRANGE by score", SortedSet, "ZRANGE key:? ? +inf BYSCORE LIMIT 0 10", 4),
            ("GEOSEARCH", Places, "GEOSEARCH key:? FROMMEMBER element:? BYRADIUS 2 km ASC", 20),
        ];
        self.add_list_ranges("large", text(List, 1, million), 1);
        for (name, kind, template, cost) in others {
            let load = self.load(&template.replace("key:?", FIRST_KEY), million, cost);
            self.add(format!("{name}, large"), text(kind, 1, million), Effect::Keeps, load);
        }
    }

    fn add_list_ranges(&mut self, label: &str, data: Data, keys: i64) {
        for length in [100, 300, 500, 600] {
            let load = self.load(&format!("LRANGE key:? 0 {}", length - 1), keys, length / 16);
            self.add(format!("LRANGE_{length}, {label}"), data, Effect::Keeps, load);
        }
    }
}

fn verb(template: &str) -> &str {
    template.split(' ').next().unwrap_or_default()
}

fn text(kind: Kind, keys: i64, size: i64) -> Data {
    Data::Collections(Collections { kind, elements: Elements::Text, keys, size })
}
