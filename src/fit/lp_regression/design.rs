//! The basis at the programme's rows, centred and orthogonal, so that neither the scale of its
//! functions nor a dependence among them reaches the solver.
//!
//! The standardised functions are decomposed as A = Q·R, and Rᵀ in turn as Z·T. Then Z·T⁻ᵀc is the
//! shortest combination of the functions that equals Q·c. Both use Gram and Schmidt's method in
//! blocks, which runs on every thread and can be interrupted.

use faer::{Mat, MatRef};
use nalgebra::{DMatrix, DVector};

use crate::data::Input;
use crate::linalg::{add_product, axpy, column, column_mut, dot, times, transposed_times, zeros};
use crate::runtime::Runtime;
use crate::runtime::error::{Result, require};

/// The decomposition takes rows × functions² time.
const MOST_FUNCTIONS: usize = 1000;
/// A standardised function that the earlier ones explain to within this is dependent on them.
const DEPENDENT: f64 = 1e-10;
/// The same goes for one within their rounding errors, but no further than this.
const MOST_NOISE: f64 = 1e-3;
/// Functions that are made orthogonal to the earlier ones in one product.
const BLOCK: usize = 32;

pub(super) struct Design {
    means: Vec<f64>,
    /// What each function was divided by. Infinite for a constant one.
    sizes: Vec<f64>,
    /// Z and T, for columns of mean square 1.
    directions: Mat<f64>,
    triangle: DMatrix<f64>,
}

impl Design {
    /// The design of these values at `rows`, and its columns. Each has mean 0 and mean square 1.
    pub(super) fn new(
        runtime: &Runtime,
        values: Option<Input>,
        rows: &[usize],
    ) -> Result<(Self, Vec<Vec<f64>>)> {
        let functions = values.map_or(0, |values| values.columns());
        require(functions <= MOST_FUNCTIONS, "basis", "at most 1,000 functions", functions)?;
        runtime.reserve::<f64>("the basis", 2 * rows.len(), functions)?;
        let mut matrix = Mat::zeros(rows.len(), functions);
        for ((k, &row), values) in rows.iter().enumerate().zip(values.iter().cycle()) {
            values.for_each_nonzero(row, |j, value| matrix[(k, j)] = value);
            runtime.check()?;
        }
        let (mut means, mut sizes, mut noise) = (Vec::new(), Vec::new(), DEPENDENT);
        for j in 0..functions {
            let (mean, size) = standardise(column_mut(&mut matrix, j));
            noise = noise.max(rounding(mean) / size).min(MOST_NOISE);
            means.push(mean);
            sizes.push(size);
            runtime.check()?;
        }
        let root = (rows.len() as f64).sqrt();
        // Functions that there is no time for are left out. The fit is then about to stop as well.
        let r = orthonormalise(runtime, &mut matrix, noise * root, || runtime.out_of_time())?;
        let mut directions = Mat::from_fn(functions, r.nrows(), |j, k| r[(k, j)] / root);
        let t = orthonormalise(runtime, &mut directions, 0.0, || false)?;
        let triangle = DMatrix::from_fn(t.nrows(), t.ncols(), |i, j| t[(i, j)]);
        // A nearly dependent function magnifies what rounding left of the means.
        let columns = (0..r.nrows()).map(|k| column(&matrix, k)).map(|values| {
            let mean = values.iter().sum::<f64>() / values.len() as f64;
            values.iter().map(|value| (value - mean) * root).collect()
        });
        Ok((Self { means, sizes, directions, triangle }, columns.collect()))
    }

    /// The user's coefficients and the intercept that give this combination of the columns.
    pub(super) fn to_user(&self, coefficients: &[f64]) -> (Vec<f64>, f64) {
        let along =
            self.triangle.tr_solve_upper_triangular_unchecked(&DVector::from_column_slice(coefficients));
        let mut user = times(&self.directions, along.as_slice());
        user.iter_mut().zip(&self.sizes).for_each(|(user, size)| *user /= size);
        let intercept = -dot(&user, &self.means);
        (user, intercept)
    }

    /// The inverse of [`Self::to_user`], or `None` for another number of functions.
    pub(super) fn of_user(&self, user: &[f64]) -> Option<(Vec<f64>, f64)> {
        let user = Some(user).filter(|user| user.len() == self.means.len())?;
        let standard = |(user, size): (&f64, &f64)| if size.is_finite() { user * size } else { 0.0 };
        let standard: Vec<f64> = user.iter().zip(&self.sizes).map(standard).collect();
        let along = DVector::from_vec(transposed_times(&self.directions, &standard));
        Some((self.triangle.tr_mul(&along).as_slice().to_vec(), dot(user, &self.means)))
    }
}

fn rounding(mean: f64) -> f64 {
    8.0 * f64::EPSILON * mean.abs()
}

/// Centres the values and divides them by the largest in size. Returns the mean and that size.
fn standardise(values: &mut [f64]) -> (f64, f64) {
    let first = values[0];
    let mean = first + values.iter().map(|value| value - first).sum::<f64>() / values.len() as f64;
    let size = values.iter().fold(0.0, |size: f64, value| size.max((value - mean).abs()));
    let size = if size > rounding(mean) { size } else { f64::INFINITY };
    values.iter_mut().for_each(|value| *value = (*value - mean) / size);
    (mean, size)
}

/// Replaces the first columns of A by Q, and returns R. A column adds nothing to Q if the earlier
/// ones leave no more than `least` of its length.
fn orthonormalise(
    runtime: &Runtime,
    a: &mut Mat<f64>,
    least: f64,
    stop: impl Fn() -> bool,
) -> Result<Mat<f64>> {
    let (height, count) = a.shape();
    let (mut r, mut rank) = (zeros(runtime, "the basis", count.min(height), count)?, 0);
    for first in (0..count).step_by(BLOCK).take_while(|&first| first == 0 || !stop()) {
        let (mut block, earlier) = (a.subcols(first, BLOCK.min(count - first)).to_owned(), rank);
        // Each projection is made twice, because the first leaves its own rounding errors behind.
        for _ in 0..2 {
            let along = project_out(runtime, a.subcols(0, earlier), &mut block)?;
            let mut above = r.submatrix_mut(0, first, earlier, block.ncols());
            above += along.transpose();
        }
        for k in 0..block.ncols() {
            let rest = column_mut(&mut block, k);
            for i in (earlier..rank).chain(earlier..rank) {
                let along = dot(column(a, i), rest);
                axpy(rest, -along, column(a, i));
                r[(i, first + k)] += along;
            }
            let length = dot(rest, rest).sqrt();
            if length > least && rank < r.nrows() {
                column_mut(a, rank).iter_mut().zip(&*rest).for_each(|(out, value)| *out = value / length);
                (r[(rank, first + k)], rank) = (length, rank + 1);
            }
            runtime.check()?;
        }
    }
    Ok(r.subrows(0, rank).to_owned())
}

/// block ← block − Q·Qᵀ·block. Returns blockᵀ·Q.
fn project_out(runtime: &Runtime, q: MatRef<f64>, block: &mut Mat<f64>) -> Result<Mat<f64>> {
    let mut along = Mat::zeros(block.ncols(), q.ncols());
    add_product(runtime, along.as_mut(), 1.0, block.transpose(), q.transpose())?;
    add_product(runtime, block.as_mut().transpose_mut(), -1.0, along.as_ref(), q)?;
    Ok(along)
}
