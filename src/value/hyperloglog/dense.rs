//! Six bits a register, lowest bits first: four registers in three bytes.

use super::{REGISTERS, Registers};
use crate::value::vectorized::vectorized;

pub const LEN: usize = REGISTERS / 4 * 3;

#[inline]
pub fn raise(packed: &mut [u8], index: usize, rank: u8) -> bool {
    let group = &mut packed.as_chunks_mut().0[index / 4];
    let mut ranks = unpack_group(*group);
    let rises = rank > ranks[index % 4];
    if rises {
        ranks[index % 4] = rank;
        *group = pack_group(ranks);
    }
    rises
}

pub fn merge(packed: &[u8], registers: &mut Registers) {
    #[cfg(target_arch = "x86_64")]
    if super::wide::merge(packed, registers) {
        return;
    }
    merge_portably(packed, registers);
}

pub fn pack(registers: &Registers, packed: &mut [u8]) {
    #[cfg(target_arch = "x86_64")]
    if super::wide::pack(registers, packed) {
        return;
    }
    pack_portably(registers, packed);
}

pub(super) fn merge_portably(packed: &[u8], registers: &mut Registers) {
    vectorized(
        #[inline(always)]
        || {
            for (ours, group) in registers.as_chunks_mut::<4>().0.iter_mut().zip(packed.as_chunks().0) {
                let theirs = unpack_group(*group);
                for at in 0..4 {
                    ours[at] = ours[at].max(theirs[at]);
                }
            }
        },
    );
}

pub(super) fn pack_portably(registers: &Registers, packed: &mut [u8]) {
    vectorized(
        #[inline(always)]
        || {
            for (group, ranks) in packed.as_chunks_mut().0.iter_mut().zip(registers.as_chunks().0) {
                *group = pack_group(*ranks);
            }
        },
    );
}

#[inline(always)]
fn unpack_group([a, b, c]: [u8; 3]) -> [u8; 4] {
    [a & 63, (a >> 6 | b << 2) & 63, (b >> 4 | c << 4) & 63, c >> 2]
}

#[inline(always)]
fn pack_group([a, b, c, d]: [u8; 4]) -> [u8; 3] {
    [a | b << 6, b >> 2 | c << 4, c >> 4 | d << 2]
}
