use std::io::Cursor;

use super::frame::FRAME_BYTES;
use super::*;
use crate::engine::values::Text;
use crate::engine::{DATABASES, Keyspace, Options};

const NOW: u64 = 1_800_000_000_000;

/// Commands as Redis writes them, from lines that are separated by semicolons.
fn plain(lines: &str) -> Vec<u8> {
    let command = |line: &str| {
        let words: Vec<_> = line.split_whitespace().collect();
        let bulks: String = words.iter().map(|it| format!("${}\r\n{it}\r\n", it.len())).collect();
        format!("*{}\r\n{bulks}", words.len())
    };
    lines.split(';').map(command).collect::<String>().into()
}

fn framed(batch: &[u8]) -> Vec<u8> {
    [&frame(batch), batch].concat()
}

fn batch(lines: &str) -> Vec<u8> {
    framed(&plain(lines))
}

fn replayed<T>(file: &[u8], look: impl FnOnce(&mut Db) -> T) -> (Replayed, T) {
    let mut keyspace = Keyspace::new(1, drop);
    let mut db = keyspace.alone(0, Options::default(), NOW);
    let replayed = replay(Cursor::new(file), &mut db).unwrap();
    (replayed, look(&mut db))
}

/// How the replay ends, how much was sound, and how many keys there are.
fn outcome(file: &[u8]) -> (Ending, usize, usize) {
    let (replayed, keys) = replayed(file, |db| (0..DATABASES).map(|it| db.size(it).keys).sum());
    (replayed.ending, replayed.sound_bytes as usize, keys)
}

fn text(db: &mut Db, key: &str) -> Option<String> {
    db.get::<Text>(key.as_bytes()).unwrap().map(|it| it.bytes().escape_ascii().to_string())
}

/// Units of a file, each with how many keys it adds.
type Units = Vec<(Vec<u8>, usize)>;

fn ours() -> Units {
    // A value that looks like records, and ends in zeros.
    let decoy = [batch("SET decoy 1"), vec![0; 3]].concat();
    let odd =
        [format!("*3\r\n$3\r\nSET\r\n$1\r\ne\r\n${}\r\n", decoy.len()).as_bytes(), &decoy, b"\r\n"]
            .concat();
    vec![
        (batch("SELECT 0; SET a 1"), 1),
        (batch("MULTI; SET b 1; SELECT 3; RPUSH c x y; EXEC; SET d 1"), 3),
        (framed(&odd), 1),
        (batch("SET f 1"), 1),
    ]
}

fn theirs() -> Units {
    vec![
        (b"#TS:1800000000\r\n".into(), 0),
        (plain("SELECT 0"), 0),
        (plain("SET g 1"), 1),
        (plain("multi; SET h 1; SET i 1; exec"), 2),
    ]
}

fn joined(units: &Units) -> Vec<u8> {
    units.iter().flat_map(|it| it.0.clone()).collect()
}

/// Where the unit that has this offset starts, and how many keys there are before it.
fn unit_at(units: &Units, offset: usize) -> (usize, usize) {
    let ends = units.iter().scan((0, 0), |sum, (bytes, keys)| {
        *sum = (sum.0 + bytes.len(), sum.1 + keys);
        Some(*sum)
    });
    ends.take_while(|it| it.0 <= offset).last().unwrap_or_default()
}

#[test]
fn a_file_that_is_cut_at_any_byte_is_torn_after_its_last_whole_unit() {
    for units in [[ours(), theirs()].concat(), [theirs(), ours()].concat()] {
        let file = joined(&units);
        for len in 0..=file.len() {
            let (sound, keys) = unit_at(&units, len);
            let ending = if sound == len { Ending::Whole } else { Ending::Torn };
            assert_eq!(outcome(&file[..len]), (ending, sound, keys), "cut at {len}");
        }
    }
}

#[test]
fn zeros_from_any_byte_on_are_a_torn_tail() {
    let units = [theirs(), ours()].concat();
    let file = joined(&units);
    for len in 0..=file.len() {
        for total in [file.len().max(len + 2), len + 4096] {
            let mut file = file[..len].to_vec();
            file.resize(total, 0);
            let (sound, keys) = unit_at(&units, len);
            assert_eq!(outcome(&file), (Ending::Torn, sound, keys), "zeros from {len} to {total}");
        }
    }
    let long_tail = [file.clone(), vec![0; 3 * window::STEP_BYTES + 1]].concat();
    assert_eq!(outcome(&long_tail), (Ending::Torn, file.len(), 9));
}

#[test]
fn any_change_of_one_byte_is_damage_to_its_batch_which_is_not_applied() {
    let units = ours();
    let file = joined(&units);
    for at in 0..file.len() {
        let (sound, keys) = unit_at(&units, at);
        let flips = (0..8).map(|bit| file[at] ^ 1 << bit);
        let mut bytes: Vec<u8> = flips.chain(*b"\0\n\r#*$+-09fR").collect();
        bytes.retain(|&it| it != file[at]);
        for byte in bytes {
            let mut changed = file.clone();
            changed[at] = byte;
            let found = outcome(&changed);
            let is_right =
                matches!(found.0, Ending::Damaged { offset, .. } if offset == sound as u64);
            assert!(is_right, "{byte} at {at}: {found:?}");
            assert_eq!((found.1, found.2), (sound, keys));
        }
    }
}

#[test]
fn a_hole_of_zeros_before_other_records_is_damage() {
    let file = joined(&ours());
    for at in 0..file.len() - 70 {
        let mut holed = file.clone();
        holed[at..at + 64].fill(0);
        assert!(matches!(outcome(&holed).0, Ending::Damaged { .. }), "a hole at {at}");
    }
}

#[test]
fn a_length_that_swallows_the_rest_of_a_file_without_frames_is_damage() {
    let file = [&b"*3\r\n$3\r\nSET\r\n$1\r\na\r\n$910\r\n0123456789\r\n"[..], &plain("SET b 1")];

    assert!(matches!(outcome(&file.concat()), (Ending::Damaged { offset: 0, .. }, 0, 0)));
}

#[test]
fn misplaced_transactions_and_stray_bytes_are_damage() {
    let start = plain("SET a 1");
    for rest in [
        plain("EXEC"),
        plain("MULTI; SET b 1; MULTI; EXEC"),
        [plain("MULTI; SET b 1"), batch("SET c 1")].concat(),
        b"SET b 1\r\n".into(),
        b"*0\r\n".into(),
        b"*1\r\n:1\r\n".into(),
    ] {
        let found = outcome(&[&start[..], &rest].concat());
        assert!(matches!(found.0, Ending::Damaged { .. }), "{}", rest.escape_ascii());
        assert_eq!((found.1, found.2), (start.len(), 1));
    }
}

#[test]
fn batches_and_values_may_be_larger_than_the_window() {
    let (value, count) = ("v".repeat(3 * window::STEP_BYTES), 20_000);
    let many: Vec<_> = (0..count).map(|it| format!("SET key:{it} {it}")).collect();
    let lines = format!("MULTI; SET large {value}; {}; EXEC", many.join(";"));
    for file in [plain(&lines), batch(&lines)] {
        assert_eq!(outcome(&file), (Ending::Whole, file.len(), count + 1));
        assert_eq!(outcome(&file[..file.len() - 1]), (Ending::Torn, 0, 0));
    }
}

#[test]
fn no_key_expires_until_the_replay_is_over() {
    let file = batch(
        "SET kept 1 PXAT 5; INCR kept; PERSIST kept;
         SET gone 1; PEXPIREAT gone 5; APPEND gone 2; COPY gone copy; PERSIST copy",
    );

    let (_, texts) = replayed(&file, |db| ["kept", "gone", "copy"].map(|key| text(db, key)));

    assert_eq!(texts, [Some("2".into()), None, Some("12".into())]);
}

#[test]
fn a_lower_limit_on_strings_does_not_refuse_what_was_accepted() {
    let (mut keyspace, mut options) = (Keyspace::new(1, drop), Options::default());
    options.limits.string_max_bytes = 4;
    let mut db = keyspace.alone(0, options, NOW);

    let replayed = replay(Cursor::new(batch("SET a 12345; APPEND a 6")), &mut db).unwrap();

    assert_eq!((replayed.ending, db.limits().string_max_bytes), (Ending::Whole, 4));
    assert_eq!(text(&mut db, "a").unwrap(), "123456");
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name_at_its_offset() {
    let start = batch("SET a 1");
    for (line, said) in [
        ("FUNCTION LOAD code", "FUNCTION \"LOAD\""),
        ("HPEXPIREAT h 5 FIELDS 1 f", "HPEXPIREAT \"h\""),
        ("HSETEX h PXAT 5 FIELDS 1 f v", "HSETEX \"h\""),
        ("eval return 0", "rewrite the file"),
        ("SELECT 16", "out of range"),
        ("LPUSH a x", "WRONGTYPE"),
        ("SET", "wrong number"),
        ("XGROUP", "XGROUP"),
        ("BLPOP l 0", "may wait"),
    ] {
        let found = outcome(&[start.clone(), plain(line), plain("SET b 1")].concat());
        let (Ending::Refused { offset, cause }, _, 1) = found else { panic!("{line}: {found:?}") };
        assert!(offset == start.len() as u64 && cause.contains(said), "{offset}: {cause}");
    }
}

#[test]
fn what_other_servers_write_for_the_same_commands_is_accepted() {
    let file = plain(
        "PING; PUBLISH news text; SCRIPT LOAD return; FUNCTION FLUSH;
         SET a 1; SET a 2 IFEQ 1 KEEPTTL; HSETEX h KEEPTTL FIELDS 1 f 2.5;
         XADD x MAXLEN = 3 LIMIT 5 1-1 f v; XADD x KEEPREF 1-2 f v; XTRIM x MINID = 1-2 LIMIT 9",
    );

    assert_eq!(outcome(&file), (Ending::Whole, file.len(), 3));
    assert_eq!(replayed(&file, |db| text(db, "a")).1.unwrap(), "2");
}

#[test]
fn the_commands_after_damage_are_counted() {
    let (first, mut second) = (batch("SET a 1"), batch("SET b 1; SET c 1"));
    second[FRAME_BYTES + 5] = b'9';
    let file = [first.clone(), second, plain("SET d 1")].concat();

    assert_eq!(count_commands(Cursor::new(file), first.len() as u64).unwrap(), 3);
}
