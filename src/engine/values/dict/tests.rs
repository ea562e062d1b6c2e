use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

type Model = BTreeMap<Vec<u8>, Vec<u8>>;

fn contents(dict: &Dict) -> Model {
    assert_eq!(dict.iter().count(), dict.len());
    dict.iter().map(|(field, value)| (field.to_vec(), value.to_vec())).collect()
}

fn any_value(rng: &mut StdRng) -> Vec<u8> {
    match rng.random_range(0..10) {
        0 => vec![rng.random(); rng.random_range(490..530)],
        1 => vec![rng.random(); rng.random_range(0..6000)],
        2..5 => (rng.random::<i64>() >> rng.random_range(0..64)).to_string().into(),
        _ => vec![rng.random(); rng.random_range(0..140)],
    }
}

#[test]
fn a_dict_and_its_copy_agree_with_a_model_as_they_grow_and_shrink() {
    let mut rng = StdRng::seed_from_u64(1);
    let (mut dict, mut model) = (<Dict>::default(), Model::new());
    for share_of_writes in [0.9, 0.5, 0.02, 0.9] {
        for _ in 0..12_000 {
            let number = rng.random_range(0..3000);
            let field = format!("{number:0width$}", width = number % 50 * 11).into_bytes();
            assert_eq!(dict.get(&field).map(Item::to_vec).as_ref(), model.get(&field));
            if rng.random_bool(share_of_writes) {
                let value = any_value(&mut rng);
                let is_new = dict.insert(&field, Item::of(&value));
                assert_eq!(is_new, model.insert(field, value).is_none());
            } else {
                assert_eq!(dict.remove(&field), model.remove(&field).is_some());
            }
        }
        assert!(contents(&dict) == model);
        dict = dict.clone();
    }

    while !dict.is_empty() {
        dict.remove_random(&mut rng, |field| assert!(model.remove(field).is_some()));
    }
    assert!(model.is_empty());
    assert!(dict.footprint() < 256, "{} bytes are left", dict.footprint());
}

#[test]
fn a_member_costs_its_bytes_and_few_more() {
    let mut members = Dict::<false>::default();
    for count in 1..5000 {
        members.insert(format!("member:{count:05}").as_bytes(), Item::Bytes(&[]));
        assert!(members.footprint() < 256 + count * (12 + 18), "at {count}");
    }
}

#[test]
fn values_that_keep_changing_their_length_leave_little_garbage() {
    let mut dict = <Dict>::default();
    for round in 0..60 {
        for field in 0..200_u32 {
            dict.insert(&field.to_le_bytes(), Item::Bytes(&vec![0; [90, 100, 600][round % 3]]));
        }
        assert!(round % 3 == 2 || dict.footprint() < 200 * 170, "in round {round}");
    }
}
