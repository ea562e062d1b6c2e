use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

fn limits(list_max_size: i64) -> Limits {
    Limits { list_max_size, ..Limits::default() }
}

fn texts<'a>(items: impl Iterator<Item = Item<'a>>) -> Vec<Vec<u8>> {
    items.map(Item::to_vec).collect()
}

/// Mostly short, with many repeats, and now and then at the edge of a width.
fn any_text(rng: &mut StdRng) -> Vec<u8> {
    const LENGTHS: [usize; 12] = [0, 127, 128, 255, 256, 700, 3000, 4096, 8188, 8191, 8192, 20_000];
    match rng.random_range(0..20) {
        0 | 1 => vec![b'x'; LENGTHS[rng.random_range(0..LENGTHS.len())]],
        2..6 => (rng.random::<i64>() >> rng.random_range(0..64)).to_string().into_bytes(),
        6..10 => rng.random_range(85..90).to_string().into_bytes(),
        _ => vec![rng.random_range(b'a'..b'c'); rng.random_range(1..4) * 20],
    }
}

fn change_both(list: &mut List, model: &mut VecDeque<Vec<u8>>, rng: &mut StdRng, limits: &Limits) {
    let (text, len) = (any_text(rng), model.len());
    let end = if rng.random() { End::Left } else { End::Right };
    let index = rng.random_range(0..len.max(1));
    match rng.random_range(0..if len == 0 { 1 } else { 40 }) {
        0..16 => {
            list.push(end, &[&text], limits);
            model.insert(end.pick(0, len), text);
        }
        16..24 => {
            list.insert(index, end, &text, limits);
            model.insert(end.pick(index, index + 1), text);
        }
        24..30 => {
            list.set(index, &text, limits);
            model[index] = text;
        }
        30..32 => {
            let moved = model.remove(end.pick(0, len - 1)).unwrap();
            list.rotate(end, End::Left, &moved, limits);
            model.push_front(moved);
        }
        32..34 => {
            let limit = if rng.random_ratio(1, 10) { usize::MAX } else { rng.random_range(1..4) };
            let order = (0..len).map(|at| end.pick(at, len - 1 - at));
            let mut doomed: Vec<_> = order.filter(|&at| model[at] == text).take(limit).collect();
            assert_eq!(list.remove_equal(&text, end, limit, limits), doomed.len());
            doomed.sort_unstable();
            doomed.iter().rev().for_each(|&at| _ = model.remove(at));
        }
        _ => {
            let count = if rng.random_ratio(1, 30) { index + 1 } else { 1 };
            drop(list.discard(end, count, limits));
            model.drain(end.span(count, len));
        }
    }
}

#[test]
fn a_list_agrees_with_a_plain_deque_under_every_kind_of_limit() {
    for (seed, setting) in (0..).zip([-5, -2, -2, -1, 0, 3, 128]) {
        let (mut rng, limits) = (StdRng::seed_from_u64(seed), limits(setting));
        let (mut list, mut model) = (List::empty(b"key"), VecDeque::new());
        for _ in 0..3000 {
            change_both(&mut list, &mut model, &mut rng, &limits);

            let start = rng.random_range(0..=model.len());
            let range = start..rng.random_range(start..=model.len());
            assert_eq!(list.len(), model.len());
            assert!(
                texts(list.items(range.clone(), End::Left)).iter().eq(model.range(range.clone()))
            );
            assert!(
                texts(list.items(range.clone(), End::Right)).iter().eq(model.range(range).rev())
            );
        }
        assert_eq!(model, texts(list.iter()));
        assert_eq!(list.size(), list.iter().map(Size::of).sum());
    }
}

fn filled(count: usize, text: &[u8]) -> List {
    let mut list = List::empty(b"key");
    (0..count).for_each(|_| list.push(End::Right, &[text], &Limits::default()));
    list
}

#[test]
fn a_large_list_costs_little_more_than_a_byte_an_element() {
    for (len, count, most_each) in
        [(3, 100_000, 4.1), (100, 10_000, 102.5), (10_240, 500, 10_290.0)]
    {
        let each = filled(count, &vec![b'x'; len]).0.footprint() as f64 / count as f64;

        assert!(each <= most_each, "{each} bytes for each element of {len}");
    }
}

#[test]
fn insertions_in_one_place_leave_a_list_compact() {
    let mut list = filled(3000, b"0123456789");

    (0..5000).for_each(|_| list.insert(640, End::Left, b"0123456789", &Limits::default()));

    assert!(list.0.footprint() <= 8000 * 12);
}

#[test]
fn trimming_hands_the_memory_over_and_restores_the_small_form() {
    let mut list = filled(10_000, &[b'x'; 100]);

    let garbage = list.discard(End::Left, 9990, &Limits::default());

    assert!(garbage.is_some());
    assert_eq!(list.0.footprint(), filled(10, &[b'x'; 100]).0.footprint());
}

#[test]
fn a_built_list_is_a_listpack_on_both_sides_of_what_an_entry_holds() {
    for count in 4094..4098 {
        let mut list = List::large(b"key");
        list.push(End::Right, &vec![&b"100"[..]; count], &limits(-3));

        list.pack_if_small(&limits(-3));

        assert_eq!((list.encoding(), list.iter().count()), ("listpack", count));
    }
}
