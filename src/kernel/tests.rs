//! Every kernel, precision, instruction set and input form against the formulas.

use fearless_simd::Level;
use ndarray::{Array2, Axis};

use super::*;
use crate::data::{Csr, Input};
use crate::linalg::{Real, scramble};
use crate::runtime::{Context, Runtime};

const FUNCTIONS: [Function; 7] = [
    Function::Rbf { gamma: 0.3 },
    Function::PowerExponential { gamma: 0.7, power: 1.0 },
    Function::PowerExponential { gamma: 0.7, power: 0.4 },
    Function::PowerExponential { gamma: 0.2, power: 1.6 },
    Function::Linear,
    Function::Poly { gamma: 0.2, degree: 5, coef0: 1.0 },
    Function::Sigmoid { gamma: 0.4, coef0: -0.3 },
];

fn levels() -> Vec<Level> {
    let best = Level::new();
    let mut levels = vec![Level::fallback(), best];
    #[cfg(target_arch = "x86_64")]
    {
        levels.extend(best.as_sse2().map(Level::Sse2));
        levels.extend(best.as_sse4_2().map(Level::Sse4_2));
        levels.extend(best.as_avx2().map(Level::Avx2));
    }
    levels
}

fn formula(function: Function, x: &Array2<f64>, i: usize, j: usize) -> f64 {
    let dot = x.row(i).dot(&x.row(j));
    let squared = (&x.row(i) - &x.row(j)).mapv(|difference| difference * difference).sum();
    match function {
        Function::Rbf { gamma } => (-gamma * squared).exp(),
        Function::PowerExponential { gamma, power } => (-gamma * squared.sqrt().powf(power)).exp(),
        Function::Poly { gamma, degree, coef0 } => (gamma * dot + coef0).powi(degree as i32),
        Function::Sigmoid { gamma, coef0 } => (gamma * dot + coef0).tanh(),
        _ => dot,
    }
}

/// Random rows in which each feature past the third is present with this probability. The last
/// row nearly repeats the first.
fn sample(rows: usize, features: usize, density: f64) -> (Array2<f64>, Csr) {
    let mut x = Array2::from_shape_fn((rows, features), |(i, j)| {
        let seed = 2 * (i % (rows - 1) * features + j);
        if j < 3 || scramble(seed) < density { 2.0 * scramble(seed + 1) - 1.0 } else { 0.0 }
    });
    x.row_mut(rows - 1).mapv_inplace(|value| value * (1.0 + 1e-9));
    let mut sparse = Csr::empty(features);
    x.rows().into_iter().for_each(|row| sparse.push(row.iter().copied().enumerate()));
    (x, sparse)
}

/// Checks a block and a product against the formula, to within the source's own error bound.
fn check<T: Real>(function: Function, x: &Array2<f64>, input: Input, level: Level) {
    let runtime = &Runtime::start(&Context::default()).unwrap();
    let source = Source { level, ..Source::between(runtime, function, input, input).unwrap() };
    let rows: Vec<usize> = (0..x.nrows()).rev().collect();
    let centres: Vec<usize> = (0..x.nrows()).step_by(2).collect();
    let (noise, slack) = (source.noise::<T>(&centres), if T::SINGLE { 1.0 } else { 16.0 });
    let mut block = vec![vec![T::default(); rows.len()]; centres.len()];
    let out = block.iter_mut().map(Vec::as_mut_slice).collect();
    let prepared = (source.rows::<T>(runtime, &rows).unwrap(), source.centres(runtime, &centres).unwrap());
    source.block(runtime, &prepared.0, &prepared.1, out).unwrap();
    let weights: Vec<f64> = centres.iter().map(|&c| scramble(c) - 0.5).collect();
    let product = source.product::<T>(runtime, &rows, &centres, &weights).unwrap();
    for (t, &row) in rows.iter().enumerate() {
        let mut sum = 0.0;
        for (c, &centre) in centres.iter().enumerate() {
            let expected = formula(function, x, row, centre);
            let error = (block[c][t].wide() - expected).abs();
            assert!(
                error <= slack * noise[c],
                "{function:?} {level:?}: off by {error:e}, bound {:e}",
                noise[c]
            );
            sum += weights[c] * expected;
        }
        assert!((product[t] - sum).abs() <= slack * noise.iter().sum::<f64>(), "{function:?} {level:?}");
    }
}

#[test]
fn every_level_matches_the_formulas() {
    for (rows, features, density) in [(2, 1, 1.0), (71, 9, 1.0), (133, 37, 1.0), (150, 300, 0.02)] {
        let (x, sparse) = sample(rows, features, density);
        for (function, level) in FUNCTIONS.iter().flat_map(|&f| levels().into_iter().map(move |l| (f, l))) {
            for input in [Input::from(&x), Input::from(&sparse)] {
                check::<f32>(function, &x, input, level);
                check::<f64>(function, &x, input, level);
            }
        }
    }
}

#[test]
fn a_rectangular_source_transposes() {
    let runtime = &Runtime::start(&Context::default()).unwrap();
    let (mut x, _) = sample(110, 200, 0.03);
    x.slice_axis_mut(Axis(0), (20..).into()).mapv_inplace(|value| 3.0 * value);
    let parts = [20..110, 0..20].map(|range| x.slice_axis(Axis(0), range.into()));
    let sparse = parts.map(|part| {
        let mut sparse = Csr::empty(200);
        part.rows().into_iter().for_each(|row| sparse.push(row.iter().copied().enumerate()));
        sparse
    });
    let (rows, centres): (Vec<usize>, Vec<usize>) = ((0..90).collect(), (0..20).collect());
    for function in FUNCTIONS {
        for [first, second] in [parts.map(Input::from), sparse.each_ref().map(Input::from)] {
            let source = Source::between(runtime, function, first, second).unwrap().transposed();
            let (noise, magnitude) = (source.noise::<f32>(&rows), source.magnitude());
            for &row in &rows {
                let column = source.product::<f32>(runtime, &centres, &[row], &[1.0]).unwrap();
                for (centre, entry) in column.into_iter().enumerate() {
                    let expected = formula(function, &x, 20 + row, centre);
                    assert!(
                        (entry - expected).abs() <= noise[row] && expected.abs() <= magnitude,
                        "{function:?}"
                    );
                }
            }
        }
    }
}

#[test]
fn a_row_alone_has_its_value_in_a_batch() {
    let runtime = &Runtime::start(&Context::default()).unwrap();
    for (features, density) in [(5, 1.0), (37, 1.0), (90, 0.05)] {
        let (x, _) = sample(500, features, density);
        let (all, weights): (Vec<usize>, Vec<f64>) = (0..500).map(|c| (c, scramble(c) - 0.5)).unzip();
        for (function, level) in FUNCTIONS.iter().flat_map(|&f| levels().into_iter().map(move |l| (f, l))) {
            let source =
                Source { level, ..Source::between(runtime, function, (&x).into(), (&x).into()).unwrap() };
            let batch = source.product::<f64>(runtime, &all[..9], &all, &weights).unwrap();
            assert_eq!(
                source.product::<f64>(runtime, &[7, 2], &all, &weights).unwrap(),
                [batch[7], batch[2]]
            );
        }
    }
}

#[test]
fn a_callable_is_not_rows_of_features() {
    let callable =
        crate::Callable::new((2, 2), |rows, columns| Ok(Array2::ones((rows.len(), columns.len()))));
    let found =
        crate::HullDistance::default().between(&callable, &Array2::<f64>::eye(2), &Context::default());
    assert!(found.unwrap_err().to_string().starts_with("A must be rows of features"));
}

#[test]
fn far_apart_clusters_do_not_cancel() {
    let (mut x, _) = sample(90, 40, 0.05);
    x.column_mut(0).iter_mut().step_by(2).for_each(|value| *value += 1.7e9);
    x.column_mut(39).iter_mut().step_by(20).for_each(|value| *value += 1.7e9);
    let mut sparse = Csr::empty(40);
    x.rows().into_iter().for_each(|row| sparse.push(row.iter().copied().enumerate()));
    for input in [Input::from(&x), Input::from(&sparse)] {
        check::<f64>(FUNCTIONS[0], &x, input, Level::new());
        check::<f64>(FUNCTIONS[2], &x, input, Level::new());
    }
}

#[test]
fn a_store_gives_the_product_whatever_it_holds() {
    let (x, _) = sample(2500, 200, 1.0);
    let runtime = &Runtime::start(&Context::default()).unwrap();
    let source = Source::between(runtime, Function::Rbf { gamma: 0.01 }, (&x).into(), (&x).into()).unwrap();
    let (all, centres, weights): (Vec<usize>, _, _) = ((0..2500).collect(), [5, 900, 17], [1.0, -2.0, 0.5]);
    let expected = source.product::<f64>(runtime, &all, &centres, &weights).unwrap();
    for bytes in [0, 45_000, 1 << 20] {
        let mut store = Store::<f64>::new(runtime, &source, &all, bytes).unwrap();
        let mut sums = vec![0.0; 2500];
        (0..2).for_each(|_| store.add_product(runtime, &centres, &weights, &mut sums).unwrap());
        assert!(sums.iter().zip(&expected).all(|(sum, expected)| (sum - 2.0 * expected).abs() < 1e-13));
    }
}

#[test]
fn a_product_by_symmetry_matches_the_plain_one_on_any_threads() {
    let on = |threads| Runtime::start(&Context { threads: Some(threads), ..Context::default() }).unwrap();
    for (count, features, density, size) in [(601, 3, 1.0, 1.0), (4300, 14, 1.0, 1e30), (900, 120, 0.03, 1.0)]
    {
        let (x, _) = sample(count, features, density);
        let rows: Vec<usize> = (0..count).filter(|&i| scramble(i) < 0.9).collect();
        let centres: Vec<usize> = (0..count).filter(|&i| scramble(count + i) < 0.85).collect();
        let weights: Vec<f64> = centres.iter().map(|&c| size * (scramble(7 * c) - 0.5)).collect();
        for function in [FUNCTIONS[0], FUNCTIONS[6]] {
            let source = Source::square(&on(1), function, (&x).into(), 0.0).unwrap();
            let plain = source.plain_product::<f64>(&on(2), &rows, &centres, &weights).unwrap();
            let double = |threads| source.product_by_symmetry::<f64>(&on(threads), &rows, &centres, &weights);
            let single = source.product_by_symmetry::<f32>(&on(2), &rows, &centres, &weights);
            assert_eq!(double(1).unwrap(), double(3).unwrap());
            for (found, allowed) in [(double(2), 1e-12), (single, 1e-4)] {
                let found = found.unwrap().expect("most points are shared");
                assert!(
                    found.iter().zip(&plain).all(|(found, plain)| (found - plain).abs() < allowed * size)
                );
            }
        }
    }
}

/// A square's columns have the entries of a block, however they were fetched, kept or moved.
fn check_square<T: Real>(source: &Source, points: usize) {
    let runtime = &Runtime::start(&Context::default()).unwrap();
    let mut square = Square::<T>::new(source);
    let expect = |square: &Square<T>, index: &[usize], place: usize| {
        let rows = source.rows::<T>(runtime, index).unwrap();
        let block = source.matrix(runtime, &rows, &[index[place]], 0).unwrap();
        let column: Vec<f64> = square.column(place).iter().map(|entry| entry.wide()).collect();
        assert_eq!(&column[..index.len()], block.col_as_slice(0));
        assert!(column.iter().all(|entry| entry.is_finite()));
    };
    for index in [Vec::from_iter(0..points), Vec::from_iter((0..points).rev().step_by(2))] {
        square.reset(runtime, &index).unwrap();
        let last = index.len() - 1;
        square.fetch(runtime, &[last]).unwrap();
        square.fetch(runtime, &Vec::from_iter(0..last)).unwrap();
        (0..=last).for_each(|place| expect(&square, &index, place));
        let places = Vec::from_iter((0..=last).filter(|place| place % 3 != 1));
        square.narrow(runtime, &places).unwrap();
        for place in 0..places.len() {
            if !square.has(place) {
                square.fetch(runtime, &[place]).unwrap();
            }
            expect(&square, &crate::linalg::gather(&index, &places), place);
        }
    }
}

#[test]
fn a_square_has_the_entries_of_a_block() {
    let runtime = &Runtime::start(&Context::default()).unwrap();
    for (points, features, density) in [(2, 3, 1.0), (37, 9, 1.0), (70, 300, 1.0), (101, 60, 0.05)] {
        let (x, sparse) = sample(points, features, density);
        for (function, input) in [0, 2, 5]
            .map(|k| FUNCTIONS[k])
            .into_iter()
            .zip([Input::from(&x); 3])
            .chain([(FUNCTIONS[0], (&sparse).into())])
        {
            for level in levels() {
                let source = Source { level, ..Source::square(runtime, function, input, 0.0).unwrap() };
                check_square::<f32>(&source, points);
                check_square::<f64>(&source, points);
            }
        }
    }
}
