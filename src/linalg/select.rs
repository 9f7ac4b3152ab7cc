//! Choosing indices, always in the same way for the same input.

pub(crate) fn gather<T: Copy>(values: &[T], index: &[usize]) -> Vec<T> {
    index.iter().map(|&i| values[i]).collect()
}

/// The places and values of the entries that are not zero.
pub(crate) fn nonzero(values: impl IntoIterator<Item = f64>) -> (Vec<usize>, Vec<f64>) {
    // Every entry is written and only some are kept, since a branch would often be mispredicted.
    let (mut values, mut count) = (Vec::from_iter(values), 0);
    let mut places = vec![0; values.len()];
    for place in 0..values.len() {
        (places[count], values[count]) = (place, values[place]);
        count += usize::from(values[place] != 0.0);
    }
    places.truncate(count);
    values.truncate(count);
    (places, values)
}

/// The indices of up to `count` smallest keys, smallest first. Ties go to the lower index.
pub(crate) fn smallest(keyed: impl IntoIterator<Item = (f64, usize)>, count: usize) -> Vec<usize> {
    // Floats compare as these integers do, and integers sort faster.
    let order = |key: f64| key.to_bits() ^ (((key.to_bits() as i64 >> 63) as u64) | 1 << 63);
    let mut keyed: Vec<u128> =
        keyed.into_iter().map(|(key, i)| (order(key) as u128) << 64 | i as u128).collect();
    if count < keyed.len() {
        keyed.select_nth_unstable(count);
        keyed.truncate(count);
    }
    keyed.sort_unstable();
    keyed.into_iter().map(|packed| packed as u64 as usize).collect()
}

/// [`smallest`] for a stream that is much longer than `count`, of which few keys pass the first test.
pub(crate) struct Smallest {
    count: usize,
    bar: f64,
    kept: Vec<(f64, usize)>,
}

impl Smallest {
    /// Only keys below `bar` are wanted.
    pub(crate) fn new(count: usize, bar: f64) -> Self {
        Self { count, bar, kept: Vec::with_capacity(2 * count + 1) }
    }

    #[inline]
    pub(crate) fn admits(&self, key: f64) -> bool {
        key < self.bar
    }

    #[inline]
    pub(crate) fn push(&mut self, key: f64, index: usize) {
        self.kept.push((key, index));
        if self.kept.len() > 2 * self.count {
            self.bar = self.kept.select_nth_unstable_by(self.count, |a, b| a.0.total_cmp(&b.0)).1.0;
            self.kept.truncate(self.count);
        }
    }

    pub(crate) fn finish(self) -> Vec<usize> {
        smallest(self.kept, self.count)
    }
}

/// A number in [0, 1) that looks random: the SplitMix64 hash of `seed`.
pub(crate) fn scramble(seed: usize) -> f64 {
    let mut bits = (seed as u64).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((bits ^ (bits >> 31)) >> 11) as f64 / (1u64 << 53) as f64
}

/// One index from each of `count` equal stretches of `0..length`, or all if there are fewer.
pub(crate) fn spread_sample(length: usize, count: usize, seed: usize) -> Vec<usize> {
    let count = count.min(length);
    let pick = |k: usize| {
        let (from, to) = (k * length / count, (k + 1) * length / count);
        from + (scramble(seed * length + k) * (to - from) as f64) as usize
    };
    (0..count).map(pick).collect()
}
