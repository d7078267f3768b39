//! The one's complement sum of IP and UDP.

/// The sum of big-endian words, of which the last may be half. It is zero only if they all are.
#[inline]
pub(super) fn sum(bytes: &[u8]) -> u16 {
    // The sum is the same in either byte order, and the processor's own needs no swaps.
    let (words, rest) = bytes.as_chunks();
    let mut last = [0; 4];
    last[..rest.len()].copy_from_slice(rest);
    let wide = |word| u64::from(u32::from_ne_bytes(word));
    let total = words.iter().fold(wide(last), |total, &word| total.wrapping_add(wide(word)));
    let [high, low] = [total >> 32, total].map(|half| u32::from(fold(half as u32)));
    u16::from_be(fold(high + low))
}

#[inline]
pub(super) fn fold(sum: u32) -> u16 {
    let sum = (sum >> 16) + (sum & 0xffff);
    ((sum >> 16) + sum) as u16
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use super::*;

    #[test]
    fn the_sum_matches_its_definition_at_every_length_and_alignment() {
        // The example of RFC 1071.
        assert_eq!(sum(b"\x00\x01\xf2\x03\xf4\xf5\xf6\xf7"), 0xddf2);
        assert_eq!(sum(&[0xff; 65_534]), 0xffff);
        let bytes = Vec::from_iter((0..600u32).map(|at| (at * at * 37 + 251) as u8));
        for part in (0..4).flat_map(|at| (at..600).map(move |end| at..end)).map(|it| &bytes[it]) {
            let word = |pair: &[u8]| u16::from_be_bytes([pair[0], *pair.get(1).unwrap_or(&0)]);
            let add = |total: u16, word| {
                let (total, carry) = total.overflowing_add(word);
                total + u16::from(carry)
            };
            assert_eq!(sum(part), part.chunks(2).map(word).fold(0, add));
        }
    }
}
