//! `cargo bench`: kernel blocks and products, each solver, prediction, files and exports.

use std::cell::LazyCell;
use std::time::Duration;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use leansvm::ndarray::{Array1, Array2, Axis};
use leansvm::*;

/// Uniform features of unit variance, from a fixed linear congruential sequence.
fn points(rows: usize, features: usize) -> Array2<f64> {
    let mut state = 1u64;
    Array2::from_shape_simple_fn((rows, features), || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((state >> 11) as f64 / (1u64 << 53) as f64 - 0.5) * 12f64.sqrt()
    })
}

/// Five features, a smooth target with noise, and its sign as a label.
fn problem(rows: usize) -> (Array2<f64>, Array1<f64>, Vec<bool>) {
    let all = points(rows, 6);
    let y = all.map_axis(Axis(1), |row| (2.0 * row[0]).sin() + row[1] * row[2] / 2.0 + 0.3 * row[5]);
    (all.select(Axis(1), &[0, 1, 2, 3, 4]), y.clone(), y.iter().map(|y| *y > 0.0).collect())
}

fn threads(count: usize) -> Context {
    Context { threads: Some(count), ..Context::default() }
}

fn kernels(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("kernel");
    for features in [2, 9, 10, 100, 784] {
        let (kernel, one) = (Kernel::rbf(1.0 / features as f64), threads(1));
        let x = points(1024, features);
        group.throughput(Throughput::Elements(1024 * 1024));
        group.bench_function(BenchmarkId::new("block f32", features), |b| {
            b.iter(|| kernel.matrix::<f32>(&x, &x, &one))
        });
        group.bench_function(BenchmarkId::new("block f64", features), |b| {
            b.iter(|| kernel.matrix::<f64>(&x, &x, &one))
        });
        let rows = if features < 100 { 16_384 } else { 4096 };
        let (x, v, two) = (points(rows, features), Array1::ones(rows), threads(2));
        group.throughput(Throughput::Elements((rows * rows) as u64));
        group.bench_function(BenchmarkId::new("product f32", features), |b| {
            b.iter(|| kernel.product::<f32>(&x, &x, v.view(), &one))
        });
        group.bench_function(BenchmarkId::new("product f64", features), |b| {
            b.iter(|| kernel.product::<f64>(&x, &x, v.view(), &one))
        });
        if features == 9 {
            group.bench_function("product f32, 2 threads/9", |b| {
                b.iter(|| kernel.product::<f32>(&x, &x, v.view(), &two))
            });
        }
    }
}

fn solvers(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("fit");
    for rows in [200, 5000] {
        let (x, y, labels) = problem(rows);
        group.bench_function(BenchmarkId::new("NuLpr", rows), |b| b.iter(|| NuLpr::default().fit(&x, &y)));
        group.bench_function(BenchmarkId::new("NuSvr", rows), |b| b.iter(|| NuSvr::default().fit(&x, &y)));
        group.bench_function(BenchmarkId::new("Svc", rows), |b| b.iter(|| Svc::default().fit(&x, &labels)));
        group.bench_function(BenchmarkId::new("NearestPointSvc", rows), |b| {
            b.iter(|| NearestPointSvc::default().fit(&x, &labels))
        });
    }
    let (x, y, labels) = problem(200);
    let whole = NuLpr { solver: Method::InteriorPoint, c: Cost::Value(1.0), ..NuLpr::default() };
    group.bench_function("interior point/200", |b| b.iter(|| whole.fit(&x, &y)));
    let kallman = NearestPointSvc { solver: HullSolver::Kallman, ..NearestPointSvc::default() };
    group.bench_function("Kallman/200", |b| b.iter(|| kallman.fit(&x, &labels)));
}

fn prediction(criterion: &mut Criterion) {
    let (x, y, _) = problem(5000);
    for (name, model) in [("NuLpr", NuLpr::default().fit(&x, &y)), ("NuSvr", NuSvr::default().fit(&x, &y))] {
        let model = model.expect("a fit of valid data");
        for rows in [1, 10_000] {
            let x = points(rows, 5);
            criterion.bench_function(&format!("predict/{name}/{rows}"), |b| b.iter(|| model.predict(&x)));
        }
    }
}

/// Lean and exact models through their whole life, on a small, a long and a wide table.
fn lives(criterion: &mut Criterion) {
    for (rows, features) in [(200, 5), (10_000, 10), (1000, 300)] {
        let x = points(rows, features);
        let y = x.map_axis(Axis(1), |row| {
            (2.0 * row[0]).sin() + row[1] * row[2] / 2.0 + 0.3 * (97.0 * row[4]).sin()
        });
        let labels = || y.iter().map(|y| *y > 0.0).collect::<Vec<bool>>();
        let fits: [(&str, &dyn Fn() -> Result<Model>); 11] = [
            ("LeanRegressor", &|| LeanRegressor::default().fit(&x, &y)),
            ("NuLpr", &|| NuLpr::default().fit(&x, &y)),
            ("Lpr", &|| Lpr::default().fit(&x, &y)),
            ("QuantileLpr", &|| QuantileLpr::default().fit(&x, &y)),
            ("Svr", &|| Svr::default().fit(&x, &y)),
            ("NuSvr", &|| NuSvr::default().fit(&x, &y)),
            ("LeanClassifier", &|| LeanClassifier::default().fit(&x, &labels())),
            ("Svc", &|| Svc::default().fit(&x, &labels())),
            ("NuSvc", &|| NuSvc::default().fit(&x, &labels())),
            ("NearestPointSvc", &|| NearestPointSvc::default().fit(&x, &labels())),
            ("OneClassSvm", &|| OneClassSvm::default().fit(&x)),
        ];
        for (name, fit) in fits {
            let mut group = criterion.benchmark_group(format!("life/{name}/{rows}x{features}"));
            let model = LazyCell::new(|| fit().expect("a fit of valid data"));
            group.bench_function("fit", |b| b.iter(fit));
            let mut time = |job: &str, work: &dyn Fn(&Model) -> bool| {
                group.bench_function(job, |b| {
                    let model = LazyCell::force(&model);
                    b.iter(|| assert!(work(model)))
                });
            };
            time("predict", &|model| match model.classes() {
                [] => model.predict(&x).is_ok(),
                _ => model.classify(&x).is_ok(),
            });
            time("file", &|model| model.to_bytes().and_then(|bytes| Model::from_bytes(&bytes)).is_ok());
            time("to_c", &|model| model.to_c("model", &Context::default()).is_ok());
            time("to_onnx", &|model| model.to_onnx(&OnnxOptions::default()).is_ok());
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_millis(600));
    targets = kernels, solvers, prediction, lives
}
criterion_main!(benches);
