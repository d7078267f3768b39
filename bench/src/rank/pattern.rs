//! The data that trials move, and the checks of it.

use crate::Result;

/// The words that small puts go round: 32 KiB, so that the cache is not what is measured.
pub const TABLE: u64 = 4096;

/// Words that tell which turn wrote them, and as which of its operations.
#[derive(Clone, Copy)]
pub struct Pattern(u64);

impl Pattern {
    pub fn of_turn(turn: u64) -> Self {
        Self(turn << 40)
    }

    #[inline(always)]
    pub fn word(self, number: u64) -> u64 {
        self.0 + number
    }

    /// Checks that `words` are the pattern, in order.
    pub fn check(self, words: impl Iterator<Item = u64>) -> Result<()> {
        (0..).zip(words).try_for_each(|(index, found)| expect(found, self.word(index)))
    }

    /// Checks the table after `count` writes, of which each place holds any that was aimed at it:
    /// those in one group land in no promised order.
    pub fn check_table(self, count: u64, words: impl Iterator<Item = u64>) -> Result<()> {
        (0..count.min(TABLE)).zip(words).try_for_each(|(index, found)| {
            let number = found.wrapping_sub(self.0);
            let aimed_here = number < count && number % TABLE == index;
            if aimed_here { Ok(()) } else { expect(found, self.word(index)) }
        })
    }
}

/// Where operation `number` goes.
#[inline(always)]
pub fn place(number: u64) -> usize {
    (number % TABLE) as usize
}

#[inline(always)]
pub fn expect(found: u64, wanted: u64) -> Result<()> {
    if found == wanted { Ok(()) } else { Err(mismatch(found, wanted).into()) }
}

#[cold]
fn mismatch(found: u64, wanted: u64) -> String {
    format!("wrong data: {found:#x} in place of {wanted:#x}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stale_and_misplaced_words_are_caught() {
        let (old, new, count) = (Pattern::of_turn(1), Pattern::of_turn(2), TABLE + 2);
        let mut table = Vec::from_iter((0..TABLE).map(|number| new.word(number)));
        assert!(new.check(table.iter().copied()).is_ok());
        assert!(old.check(table.iter().copied()).is_err());
        for (word, good) in [
            (new.word(TABLE + 1), true),
            (new.word(2 * TABLE + 1), false),
            (new.word(2), false),
            (old.word(1), false),
        ] {
            table[1] = word;
            assert_eq!(new.check_table(count, table.iter().copied()).is_ok(), good);
        }
    }
}
