//! One thread's share of a loop, which any thread may take from.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// The units not yet taken, as both ends of a range in one word.
#[derive(Default)]
pub(super) struct Share(AtomicU64);

impl Share {
    /// Whoever takes one of `units` sees all that this thread wrote before.
    pub fn deal(&self, units: Range<u32>) {
        self.0.store(pack(units), Release);
    }

    pub fn is_empty(&self) -> bool {
        unpack(self.0.load(Relaxed)).is_empty()
    }

    pub fn take_first(&self) -> Option<u32> {
        self.take(Range::next)
    }

    pub fn take_last(&self) -> Option<u32> {
        self.take(Range::next_back)
    }

    fn take(&self, pick: impl Fn(&mut Range<u32>) -> Option<u32>) -> Option<u32> {
        let without_it = |word| {
            let mut units = unpack(word);
            pick(&mut units).map(|_| pack(units))
        };
        pick(&mut unpack(self.0.fetch_update(Acquire, Relaxed, without_it).ok()?))
    }
}

fn pack(units: Range<u32>) -> u64 {
    u64::from(units.start) << 32 | u64::from(units.end)
}

fn unpack(word: u64) -> Range<u32> {
    (word >> 32) as u32..word as u32
}
