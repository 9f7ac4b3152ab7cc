//! A seeded stream of random numbers, the same on every platform and in every release.

use crate::linalg::scramble;

#[derive(Clone)]
pub(crate) struct Random(usize);

impl Random {
    pub(crate) fn new(seed: u64, stream: usize) -> Self {
        let hash = |value: usize| (scramble(value) * (1u64 << 53) as f64) as u64 as usize;
        Self(hash(hash(seed as usize).wrapping_add(stream)))
    }

    #[inline]
    pub(crate) fn uniform(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(1);
        scramble(self.0)
    }

    #[inline]
    pub(crate) fn below(&mut self, count: usize) -> usize {
        (self.uniform() * count as f64) as usize
    }

    /// Of mean 0 and variance 1, and near enough to normal for noise.
    pub(crate) fn normal(&mut self) -> f32 {
        (2.0 * (self.uniform() + self.uniform() + self.uniform()) - 3.0) as f32
    }

    pub(crate) fn shuffle<T>(&mut self, values: &mut [T]) {
        (1..values.len()).rev().for_each(|i| values.swap(i, self.below(i + 1)));
    }
}
