//! An ordered set of pages, as a word of bits for each 64, so that a large write touches its tree once for many.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;

const WORD: u64 = u64::BITS as u64;

/// No word is zero.
#[derive(Default)]
pub(super) struct PageSet {
    words: BTreeMap<u64, u64>,
    len: u64,
}

/// So many bits, from that of a page.
fn bits(page: u64, count: u64) -> u64 {
    (u64::MAX >> (WORD - count)) << (page % WORD)
}

impl PageSet {
    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn insert(&mut self, Range { mut start, end }: Range<u64>) {
        while start < end {
            let count = (WORD - start % WORD).min(end - start);
            let word = self.words.entry(start / WORD).or_default();
            self.len += u64::from((bits(start, count) & !*word).count_ones());
            *word |= bits(start, count);
            start += count;
        }
    }

    /// Takes pages out from the start of a range, up to the first that is not in the set, and gives that one.
    pub fn take_run(&mut self, Range { mut start, end }: Range<u64>) -> u64 {
        while start < end
            && let Entry::Occupied(mut word) = self.words.entry(start / WORD)
            && let count @ 1.. = u64::from((word.get() >> (start % WORD)).trailing_ones()).min(end - start)
        {
            *word.get_mut() &= !bits(start, count);
            if *word.get() == 0 {
                word.remove();
            }
            (start, self.len) = (start + count, self.len - count);
        }
        start
    }

    /// The first page from this one on or, if there is none, the first of all.
    pub fn next_from(&self, page: u64) -> Option<u64> {
        let rest = |(&at, &word): (&u64, &u64)| {
            (at, if at == page / WORD { word & u64::MAX << (page % WORD) } else { word })
        };
        let later = self.words.range(page / WORD..).map(rest).find(|&(_, word)| word != 0);
        let (at, word) = later.or_else(|| self.words.first_key_value().map(|(&at, &word)| (at, word)))?;
        Some(at * WORD + u64::from(word.trailing_zeros()))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn it_holds_what_a_set_of_single_pages_does(steps in prop::collection::vec((any::<bool>(), 0..400u64, 0..200u64), 0..40)) {
            let (mut set, mut plain) = (PageSet::default(), BTreeSet::new());
            for (inserts, start, length) in steps {
                let pages = start..start + length;
                if inserts {
                    set.insert(pages.clone());
                    plain.extend(pages);
                } else {
                    let end = pages.clone().find(|page| !plain.remove(page)).unwrap_or(pages.end);
                    prop_assert_eq!(set.take_run(pages), end);
                }
                prop_assert_eq!(set.len(), plain.len() as u64);
                prop_assert_eq!(set.next_from(start), plain.range(start..).next().or(plain.first()).copied());
            }
        }
    }
}
