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
        squeeze(ranks, group);
    }
    rises
}

#[multiversion(targets("x86_64+avx512vbmi+avx512vl", "x86_64+avx2"))]
pub fn merge_into(body: &[u8], registers: &mut Registers) {
    let body = &body[..LEN];
    // Indexes vectorise here, where chunks and zips run three times as long.
    for group in 0..REGISTERS / 4 {
        let ranks = spread([body[3 * group], body[3 * group + 1], body[3 * group + 2]]);
        for nth in 0..4 {
            registers[4 * group + nth] = registers[4 * group + nth].max(ranks[nth]);
        }
    }
}

#[multiversion(targets("x86_64+avx512vbmi+avx512vl", "x86_64+avx2"))]
pub fn pack(registers: &Registers, body: &mut [u8]) {
    for (group, &ranks) in body.as_chunks_mut().0.iter_mut().zip(registers.as_chunks().0) {
        squeeze(ranks, group);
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
fn squeeze(ranks: [u8; 4], group: &mut [u8; 3]) {
    let ranks = u32::from_le_bytes(ranks);
    let pairs = ranks & 0x003f_003f | ranks >> 2 & 0x0fc0_0fc0;
    let [low, middle, high, _] = (pairs & 0xfff | pairs >> 4 & 0xff_f000).to_le_bytes();
    *group = [low, middle, high];
}
