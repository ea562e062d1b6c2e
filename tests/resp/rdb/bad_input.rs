//! A bad payload or file is an error that costs little, and whatever is accepted is a sound value.

use std::io::BufReader;

use levee::engine::values::Limits;
use levee::rdb::{Reader, payload};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::{crafted, fixture, fixtures, restore, sealed};
use crate::support::{Client, Command, Levee, Value};

/// The type and the value of each key of the fixtures, with a version that has that type.
fn sound_bodies() -> Vec<(Vec<u8>, u16)> {
    let mut bodies: Vec<_> = crafted::OLD.iter().map(|(body, ..)| (body.to_vec(), 10)).collect();
    for file in fixtures::NAMES.map(fixture) {
        let mut reader = Reader::new(&file[..], Limits::default()).unwrap();
        while let Some(record) = reader.next() {
            let key = record.unwrap();
            let record = &file[reader.record_offset() as usize..reader.offset() as usize];
            let key = key.entry.key();
            if let Some(value) = record[2..].strip_prefix(key).filter(|it| it.len() > 8) {
                bodies.push(([&record[..1], value].concat(), reader.version().0));
            }
        }
    }
    bodies
}

fn mutate(rng: &mut StdRng, body: &mut Vec<u8>) {
    const EDGES: &[u8] = b"\x00\x01\x02\x3f\x40\x7f\x80\x81\xc0\xc3\xf0\xf4\xf8\xfe\xff";
    let len = body.len();
    let [at, other] = [(); 2].map(|()| rng.random_range(0..len));
    // The start has the lengths, and a stream's end its groups.
    let at = *[at, at, at % 16, len - 1 - at % 160].choose(rng).unwrap();
    let span = rng.random_range(1..=16).min(len - at.max(other));
    match rng.random_range(0..12) {
        0..3 => body[at] ^= 1 << rng.random_range(0..8),
        3..5 => body[at] = body[at].wrapping_add_signed(rng.random_range(-2..=2)),
        5..7 => body[at] = *EDGES.choose(rng).unwrap(),
        7 => body[at..at + span].fill(*[0, 0xff].choose(rng).unwrap()),
        8 => body.copy_within(other..other + span, at),
        9 => {
            let extreme = [i64::MAX, i64::MIN, -1, -2, 1 << 31, 1 << 40].choose(rng).unwrap();
            body.splice(at..=at, [0x81].into_iter().chain(extreme.to_be_bytes()));
        }
        10 => body.insert(at, rng.random()),
        _ => body.truncate(at + 1),
    }
}

fn mutant(rng: &mut StdRng, bodies: &[(Vec<u8>, u16)]) -> Vec<u8> {
    let (mut body, version) = bodies.choose(rng).unwrap().clone();
    (0..*[1, 1, 1, 2, 3].choose(rng).unwrap()).for_each(|_| mutate(rng, &mut body));
    sealed(&body, version)
}

/// Whether it is accepted. LZF can make 88 bytes of one, and an element of two bytes takes more
/// than that while it is sorted.
fn decode_thriftily(payload: &[u8]) -> bool {
    let mut is_accepted = false;
    let used = allocation_counter::measure(|| {
        let verified = payload::verify(payload).unwrap();
        is_accepted = verified.to_entry(b"key", None, Limits::default()).is_ok();
    });
    assert!(used.bytes_max <= 4096 + 200 * payload.len() as u64, "{}", payload.escape_ascii());
    is_accepted
}

#[test]
fn a_mutated_payload_is_refused_or_is_a_value_that_every_command_can_use() {
    let rounds = std::env::var("LEVEE_TEST_ROUNDS").map_or(10_000, |it| it.parse().unwrap());
    let (mut rng, bodies, levee) = (StdRng::seed_from_u64(1), sound_bodies(), Levee::start());
    let (mut client, mut accepted) = (levee.connect(), 0);
    for _ in 0..rounds {
        let payload = mutant(&mut rng, &bodies);
        if decode_thriftily(&payload) {
            let _shown_on_failure = scopeguard::guard_on_unwind((), |()| {
                eprintln!("the payload: {}", payload.escape_ascii());
            });
            client.run(restore("key", &payload).arg("REPLACE")).is_ok();
            exercise(&mut client);
            accepted += 1;
        }
    }
    assert!((rounds / 20..rounds / 2).contains(&accepted), "{accepted} were accepted");
}

/// Uses the value, copies it through a payload, and takes it apart an element at a time.
fn exercise(client: &mut Client) {
    let copy = |client: &mut Client| {
        let payload = client.run("DUMP key");
        client.run(restore("copy", payload.bytes()).arg("REPLACE")).is_ok();
    };
    copy(client);
    let (count, list, remove) = match client.run("TYPE key").text() {
        "string" => return drop(client.pipeline(["PFCOUNT key", "PFADD key a", "APPEND key a"])),
        "stream" => {
            exercise_stream(client);
            return copy(client);
        }
        "list" => ("LLEN key", "LRANGE key 0 -1", "LTRIM key 1 0"),
        "set" => ("SCARD key", "SMEMBERS key", "SREM key"),
        "hash" => ("HLEN key", "HKEYS key", "HDEL key"),
        _ => ("ZCOUNT key -inf inf", "ZRANGE key 0 -1", "ZREM key"),
    };
    let (count, elements) = (client.run(count).integer(), client.run(list));
    assert!(count > 0 && elements.items().len() == count as usize);
    if remove.starts_with("LTRIM") {
        client.pipeline(["LSET key -1 new", "LINSERT key BEFORE new a", "LREM key 0 a", remove]);
    } else {
        client.run(Command::from(remove).args(elements.items().iter().map(Value::bytes))).is(count);
    }
    client.run("EXISTS key").is(0);
}

fn exercise_stream(client: &mut Client) {
    let (up, down) = (client.run("XRANGE key - +"), client.run("XREVRANGE key + -"));
    assert!(up.items().iter().eq(down.items().iter().rev()));
    client.run("XLEN key").is(up.items().len());
    let ids: Vec<_> = up.items().iter().map(|entry| entry.items()[0].bytes()).collect();
    client.pipeline(["XINFO STREAM key FULL", "XADD key * a 1 b 2", "XINFO STREAM key"]);
    for group in client.run("XINFO GROUPS key").items() {
        let with_group = |before: &str, after: &str| {
            Command::from(before).arg(group.field("name").bytes()).args(after.split_whitespace())
        };
        let pending = client.run(with_group("XPENDING key", "- + 1000"));
        group.field("pending").is(pending.items().len());
        client.pipeline([
            with_group("XINFO CONSUMERS key", ""),
            with_group("XREADGROUP GROUP", "ann STREAMS key 0"),
            with_group("XREADGROUP GROUP", "ann STREAMS key >"),
            with_group("XAUTOCLAIM key", "new 0 0 COUNT 2"),
            with_group("XGROUP DELCONSUMER key", "bob"),
            with_group("XACK key", "1-1"),
        ]);
    }
    client.run(Command::from("XDEL key 0-0").args(ids.iter().step_by(2))).is(ids.len().div_ceil(2));
    client.pipeline(["XTRIM key MAXLEN ~ 5", "XTRIM key MINID 2", "XINFO STREAM key FULL"]);
}

#[test]
fn a_stream_whose_count_of_entries_has_wrapped_round_can_be_saved() {
    let levee = Levee::start();
    let mut client = levee.connect();
    let body = [&b"\x13\0\0\0\0\0\0\0\0\x81"[..], &[0xff; 8], b"\0"].concat();
    client.run(restore("key", &sealed(&body, 10))).is_ok();

    exercise(&mut client);
}

#[test]
fn what_would_break_a_value_is_refused() {
    let listpack = |tag: u8, count: u8, elements: &[u8]| {
        let len = elements.len() as u8 + 7;
        [&[tag, len, len, 0, 0, 0, count, 0], elements, b"\xff"].concat()
    };
    let stream = |entries: &[u8], count: u8, rest: &[u8]| {
        let node = listpack(0, 15, &[&[2, 1, 0, 1, 1, 1, 9, 1, 0, 1], entries].concat());
        [&[19, 1, 16][..], &[0; 16], &node[1..], &[count], rest].concat()
    };
    let entries =
        |first, second| [first, second].map(|id| [2, 1, id, 1, 0, 1, 9, 1, 4, 1]).concat();
    let group = |pending: &[u8], consumers: &[u8]| {
        stream(
            &entries(1, 2),
            2,
            &[b"\x02\0\x01\0\0\0\x02\x01\x01g\0\0\0", pending, consumers].concat(),
        )
    };
    let owner = |name: u8| [&[1, name][..], &[1; 8 + 1 + 16]].concat();
    let sound = group(&[1; 26], &[&[1][..], &owner(b'a')].concat());
    assert!(decode_thriftily(&sealed(&sound, 10)));

    let bad: [&[u8]; _] = [
        b"\x01\x00",
        b"\x04\x00",
        &listpack(20, 0, b""),
        b"\x02\x02\x01a\x01a",
        b"\x02\x02\x011\xc0\x01",
        b"\x04\x02\x01a\x01b\x01a\x01c",
        &listpack(16, 4, b"\x01\x01\x02\x01\x811\x02\x03\x01"),
        &listpack(16, 1, b"\x01\x01"),
        &listpack(17, 4, b"\x81a\x02\x01\x01\x81a\x02\x02\x01"),
        &listpack(17, 2, b"\x81a\x02\x83nan\x04"),
        &[&b"\x05\x01\x01a"[..], &f64::NAN.to_le_bytes()].concat(),
        b"\x0b\x0c\x02\0\0\0\x02\0\0\0\x02\0\x01\0",
        b"\x0b\x0c\x02\0\0\0\x02\0\0\0\x01\0\x01\0",
        &stream(&entries(2, 1), 2, b"\x02\0\x01\0\0\0\x02\0"),
        &stream(&entries(1, 2), 1, b"\x02\0\x01\0\0\0\x02\0"),
        &stream(&entries(1, 2), 2, b"\x01\0\x01\0\0\0\x02\0"),
        &stream(&entries(1, 2), 2, b"\x02\0\x01\0\0\0\x01\0"),
        &group(&[1; 26], &[0]),
        &group(&[0], &[&[1][..], &owner(b'a')].concat()),
        &group(&[1; 26], &[&[2][..], &owner(b'a'), &owner(b'b')].concat()),
        // Lengths and counts that the payload does not bear out.
        b"\x00\x80\x7f\xff\xff\xffa",
        b"\x00\xc3\x02\x80\x7f\xff\xff\xff\x00a",
        b"\x05\x81\x00\x00\x01\x00\x00\x00\x00\x00\x01a",
        b"\x0b\x0a\x02\0\0\0\xff\xff\xff\x7f\x01\0",
    ];
    for body in bad {
        assert!(!decode_thriftily(&sealed(body, 11)), "{}", body.escape_ascii());
    }
}

fn count_records(file: &[u8], buffer_len: usize) -> Result<usize, levee::rdb::Error> {
    let source = BufReader::with_capacity(buffer_len, file);
    Reader::new(source, Limits::default())?.try_fold(0, |count, it| it.map(|_| count + 1))
}

#[test]
fn a_file_that_is_cut_short_or_has_a_changed_bit_is_an_error() {
    let (mut rng, file) = (StdRng::seed_from_u64(1), fixture("levee-0.1.rdb"));
    for _ in 0..500 {
        let (at, mut changed) = (rng.random_range(9..file.len()), file.clone());
        changed[at] ^= 1 << rng.random_range(0..8);

        assert!(count_records(&file[..at], 4096).unwrap_err().offset <= at as u64);
        assert!(count_records(&changed, 4096).is_err());
    }
}

#[test]
fn a_reader_stops_at_the_end_of_the_file_whatever_its_source_buffers() {
    let file = fixture("levee-0.1.rdb");
    let joined = [&file[..], b"what follows"].concat();
    for buffer_len in [1, 7, 4096, file.len(), 1 << 20] {
        let mut source = BufReader::with_capacity(buffer_len, &joined[..]);
        let mut reader = Reader::new(&mut source, Limits::default()).unwrap();

        assert!(reader.by_ref().all(|record| record.is_ok()));
        assert_eq!(reader.offset(), file.len() as u64);
        assert_eq!(std::io::read_to_string(source).unwrap(), "what follows");
    }
}
