//! The kernel of [`Gamma::Adaptive`]: a scale for each column, so that its unit does not matter,
//! and the gamma that suits the scaled columns.

use crate::data::Input;
use crate::kernel::{Gamma, Kernel, KernelKind};
use crate::runtime::Runtime;
use crate::runtime::error::{Result, invalid};

/// Standardising a column that nearly always has one value would make outliers of its other rows.
/// It is scaled as if this share of the weight differed.
const RARE: f64 = 0.05;
/// A column that varies by less than this fraction of its size is constant, up to rounding.
const CONSTANT: f64 = 8.0 * f64::EPSILON;
/// The scale of a constant column. Nothing was learned about it, so the kernel should not see it.
const UNSEEN: f64 = 1e30;
/// Scales this near to 1 are left out, which spares standardised data a copy.
const NEARLY_ONE: f64 = 1e-9;
/// More columns than this are counts of words or the like, which share one unit.
const MOST_SCALED: usize = 100_000;
/// The scaled columns keep their typical spread, unless that is outside this range.
const SPREADS: std::ops::Range<f64> = 1e-15..1e15;
/// A sparse model can afford the usual gamma in this many dimensions, or in √rows over
/// `ROOT_ROWS_PER_DIMENSION` if that is more. Beyond, gamma falls in proportion, to `LEAST_SHARE`.
const FEW_DIMENSIONS: f64 = 3.0;
const ROOT_ROWS_PER_DIMENSION: f64 = 6.0;
const LEAST_SHARE: f64 = 0.25;

/// What an estimator asks of its kernel.
#[derive(Clone, Copy, Default)]
pub(super) struct Adaptation {
    /// Whether to scale the columns. `None` does so for [`Gamma::Adaptive`].
    pub scale_columns: Option<bool>,
    /// Whether gamma may fall so that few terms can fit wide data.
    pub sparse: bool,
}

pub(super) struct Adapted {
    /// The kernel, with a gamma that is not [`Gamma::Adaptive`].
    pub kernel: Kernel,
    /// What it divides each column by. Empty if nothing.
    pub scales: Vec<f64>,
    /// Gamma over its usual value.
    pub gamma_share: f64,
}

impl Adapted {
    pub(super) fn unchanged(kernel: Kernel) -> Self {
        Self { kernel, scales: Vec::new(), gamma_share: 1.0 }
    }
}

impl Adaptation {
    /// `rows` are those whose weight is not 0.
    pub(super) fn apply(
        self,
        runtime: &Runtime,
        kernel: Kernel,
        x: Input,
        rows: &[usize],
        weights: &[f64],
    ) -> Result<Adapted> {
        let adaptive = kernel.gamma == Gamma::Adaptive && kernel.kind != KernelKind::Linear;
        let scaled = self.scale_columns.unwrap_or(adaptive);
        if !(adaptive || scaled) || kernel.kind == KernelKind::Precomputed || matches!(x, Input::Callable(_))
        {
            return Ok(Adapted::unchanged(kernel));
        }
        if x.columns() > MOST_SCALED {
            return Ok(Adapted::unchanged(if adaptive {
                Kernel { gamma: Gamma::Scale, ..kernel }
            } else {
                kernel
            }));
        }
        let power = match kernel.kind {
            KernelKind::Rbf => Some(2.0),
            KernelKind::PowerExponential => Some(kernel.power),
            _ => None,
        };
        let columns = Column::measure(runtime, x, rows, weights, power.is_some())?;
        let (scales, unit) = if scaled { scales(&columns) } else { (Vec::new(), widest(&columns)) };
        if !adaptive {
            return Ok(Adapted { scales, ..Adapted::unchanged(kernel) });
        }
        let seen =
            |(j, column): (usize, &Column)| (column.spread / scales.get(j).unwrap_or(&1.0) / unit).powi(2);
        let dimensions = columns.iter().enumerate().map(seen).sum::<f64>();
        let share = if self.sparse && power.is_some() { sparse_share(x, rows, dimensions) } else { 1.0 };
        let gamma = if dimensions > 0.0 { share / dimensions / unit.powf(power.unwrap_or(2.0)) } else { 1.0 };
        if gamma.is_infinite() || gamma == 0.0 {
            return Err(invalid("X", "has a variance beyond the range of f64: scale the features"));
        }
        Ok(Adapted { kernel: Kernel { gamma: Gamma::Value(gamma), ..kernel }, scales, gamma_share: share })
    }
}

/// In many dimensions every row is about as far from every other, so under the usual gamma each
/// term serves mostly its own row. A wider kernel is nearer to a linear or quadratic one.
fn sparse_share(x: Input, rows: &[usize], dimensions: f64) -> f64 {
    if dimensions <= FEW_DIMENSIONS * (1.0 + NEARLY_ONE) {
        return 1.0;
    }
    let distinct = x.first_equal(rows).iter().zip(rows).filter(|(first, row)| first == row).count();
    let affordable = ((distinct as f64).sqrt() / ROOT_ROWS_PER_DIMENSION).max(FEW_DIMENSIONS);
    (affordable / dimensions).clamp(LEAST_SHARE, 1.0)
}

fn widest(columns: &[Column]) -> f64 {
    columns.iter().map(|column| column.spread).fold(f64::MIN_POSITIVE, f64::max)
}

/// Scales that give every column one spread, and that spread. It is the columns' geometric mean, so
/// that columns which have one spread already stay as they are.
fn scales(columns: &[Column]) -> (Vec<f64>, f64) {
    let units: Vec<f64> =
        columns.iter().map(|column| column.spread * (RARE / column.share).max(1.0).sqrt()).collect();
    let logarithms: Vec<f64> = units.iter().filter(|unit| unit.is_normal()).map(|unit| unit.ln()).collect();
    let typical = (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp();
    let typical = if SPREADS.contains(&typical) { typical } else { 1.0 };
    let scale = |unit: &f64| if unit.is_normal() { unit / typical } else { UNSEEN };
    let scales: Vec<f64> = units.iter().map(scale).collect();
    (if scales.iter().all(|scale| (scale - 1.0).abs() < NEARLY_ONE) { Vec::new() } else { scales }, typical)
}

struct Column {
    /// The root mean square, about the mean or about 0.
    spread: f64,
    /// The share of the weight that is off the commonest value, if most of the weight is on that.
    share: f64,
}

/// One column's non-zero entries, with weights that sum to 1 over all rows.
#[derive(Clone, Default)]
struct Tally {
    count: usize,
    weight: f64,
    size: f64,
    /// The value that has a majority if any has, and its lead in Boyer and Moore's vote.
    mode: f64,
    lead: f64,
    /// The weight that is off the mode, and the moments of (x − mode) / size.
    off: f64,
    sum: f64,
    squares: f64,
}

impl Tally {
    fn vote(&mut self, value: f64, weight: f64) {
        (self.count, self.weight, self.size) =
            (self.count + 1, self.weight + weight, self.size.max(value.abs()));
        self.lead += if value == self.mode { weight } else { -weight };
        if self.lead < 0.0 {
            (self.mode, self.lead) = (value, -self.lead);
        }
    }

    fn add(&mut self, value: f64, weight: f64) {
        if value != self.mode {
            let distance = (value - self.mode) / self.size;
            self.off += weight;
            self.sum += weight * distance;
            self.squares += weight * distance * distance;
        }
    }
}

impl Column {
    /// Dot products see a column's offset, so only distances are `centred`.
    fn measure(
        runtime: &Runtime,
        x: Input,
        rows: &[usize],
        weights: &[f64],
        centred: bool,
    ) -> Result<Vec<Self>> {
        let (total, mut tallies) = (weights.iter().sum::<f64>(), vec![Tally::default(); x.columns()]);
        runtime.check()?;
        for &i in rows {
            let weight = weights[i] / total;
            x.for_each_nonzero(i, |j, value| tallies[j].vote(value, weight));
        }
        tallies.iter_mut().filter(|tally| !centred || tally.weight < 0.5).for_each(|tally| tally.mode = 0.0);
        runtime.check()?;
        for &i in rows {
            let weight = weights[i] / total;
            x.for_each_nonzero(i, |j, value| tallies[j].add(value, weight));
        }
        let column = |mut tally: Tally| {
            if tally.count < rows.len() {
                tally.add(0.0, (1.0 - tally.weight).max(0.0));
            }
            let relative = (tally.squares - if centred { tally.sum.powi(2) } else { 0.0 }).sqrt();
            Self { spread: if relative > CONSTANT { relative * tally.size } else { 0.0 }, share: tally.off }
        };
        Ok(tallies.into_iter().map(column).collect())
    }
}
