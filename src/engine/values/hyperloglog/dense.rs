//! Registers of six bits each, from the lowest bit of the first byte on: four in three bytes.

use multiversion::multiversion;

use super::{Histogram, REGISTERS, Registers};

pub const LEN: usize = REGISTERS / 4 * 3;

/// Tells whether the register was lower.
pub fn raise(body: &mut [u8], index: usize, rank: u8) -> bool {
    let group = &mut body.as_chunks_mut().0[index / 4];
    let mut ranks = spread(*group);
    let rises = ranks[index % 4] < rank;
    if rises {
        ranks[index % 4] = rank;
        *group = squeeze(ranks);
    }
    rises
}

#[multiversion(targets("x86_64+avx2"))]
pub fn merge_into(body: &[u8], registers: &mut Registers) {
    for (ranks, &group) in registers.as_chunks_mut::<4>().0.iter_mut().zip(body.as_chunks().0) {
        for (rank, other) in ranks.iter_mut().zip(spread(group)) {
            *rank = other.max(*rank);
        }
    }
}

#[multiversion(targets("x86_64+avx2"))]
pub fn pack(registers: &Registers, body: &mut [u8]) {
    for (group, &ranks) in body.as_chunks_mut().0.iter_mut().zip(registers.as_chunks().0) {
        *group = squeeze(ranks);
    }
}

pub fn histogram(body: &[u8]) -> Histogram {
    let mut registers = [0; REGISTERS];
    merge_into(body, &mut registers);
    Histogram::of(&registers)
}

#[inline(always)]
fn spread([low, middle, high]: [u8; 3]) -> [u8; 4] {
    [low & 63, (low >> 6 | middle << 2) & 63, (middle >> 4 | high << 4) & 63, high >> 2]
}

#[inline(always)]
fn squeeze([first, second, third, fourth]: [u8; 4]) -> [u8; 3] {
    [first | second << 6, second >> 2 | third << 4, third >> 4 | fourth << 2]
}
