//! The crate as a cargo user sees it.

use std::sync::Arc;

use leansvm::ndarray::{Array1, Array2, Axis, array, s};
use leansvm::*;

fn wave() -> (Array2<f64>, Array1<f64>) {
    let x = Array1::linspace(0.0, 6.0, 200).insert_axis(Axis(1));
    let y = x.column(0).mapv(|x: f64| x.sin() + 0.1 * (97.0 * x).cos());
    (x, y)
}

fn assert_close(a: impl IntoIterator<Item = f64>, b: impl IntoIterator<Item = f64>, tolerance: f64) {
    let (a, b): (Vec<f64>, Vec<f64>) = (a.into_iter().collect(), b.into_iter().collect());
    assert!(
        a.len() == b.len() && a.iter().zip(&b).all(|(a, b)| (a - b).abs() <= tolerance),
        "{a:?} is not {b:?}"
    );
}

fn message<T>(result: Result<T>) -> String {
    result.err().expect("an error").to_string()
}

#[test]
fn every_form_of_input_gives_the_same_model() -> Result<()> {
    let x = Array2::from_shape_fn((60, 3), |(i, j)| ((i * (j + 2) * 7) % 11) as f64 - 5.0 + i as f64);
    let y = x.map_axis(Axis(1), |row| (row[0] / 9.0).sin() + row[1] / 50.0);
    let params = NuLpr { kernel: Kernel::rbf(0.01), ..NuLpr::default() };
    let expected = params.fit(&x, &y)?.predict(&x)?;
    let (starts, indices): (Vec<usize>, Vec<usize>) =
        ((0..=60).map(|i| 3 * i).collect(), (0..180).map(|k| k % 3).collect());
    let sparse = Csr::new(3, &starts, &indices, x.as_slice().unwrap())?;
    let (single, columns) = (x.mapv(|value| value as f32), x.t().as_standard_layout().into_owned());
    for input in [Input::from(&single), columns.t().into(), (&sparse).into()] {
        assert_close(params.fit(input, &y)?.predict(input)?, expected.clone(), 1e-9);
    }
    let matrix = params.kernel.matrix::<f64>(&x, &x, &Context::default())?;
    assert_close(
        params.kernel.product::<f32>(&x, &sparse, y.view(), &Context::default())?,
        matrix.dot(&y),
        1e-5,
    );
    let lazy =
        Callable::new((60, 60), |rows, columns| Ok(matrix.select(Axis(0), rows).select(Axis(1), columns)));
    let given = NuLpr { kernel: KernelKind::Precomputed.into(), ..params };
    assert_close(given.fit(&lazy, &y)?.predict(&matrix)?, expected.clone(), 1e-9);
    assert_close(given.fit(&matrix, &y)?.predict(&lazy)?, expected, 1e-9);
    Ok(())
}

#[test]
fn a_given_basis_and_tube_are_needed_again_to_predict() -> Result<()> {
    let (x, y) = wave();
    let (basis, widths) = (x.mapv(f64::sin), x.mapv(|x| x * x));
    let options =
        FitOptions { basis: Some(basis.view()), tube: Some(widths.view()), ..FitOptions::default() };
    let model = NuLpr { basis: Basis::Given, tube: Tube::Given, c: Cost::Value(0.1), ..NuLpr::default() }
        .fit_with(&x, &y, &options)?;
    assert_close(model.basis_coef().to_vec(), [1.0], 0.05);
    let mut query = model.query(&x);
    assert!(message(query.values()).starts_with("basis"));
    (query.basis, query.tube) = (options.basis, options.tube);
    assert_close(query.tube()?.mean_axis(Axis(1)).unwrap(), basis.iter().copied(), 0.05);
    assert!(message(model.to_bytes()).contains("caller's own function"));
    Ok(())
}

#[test]
fn classifiers_take_any_labels() -> Result<()> {
    let (x, labels) = (array![[0.0], [1.0], [4.0], [5.0], [8.0], [9.0]], ["c", "c", "a", "a", "b", "b"]);
    for model in [
        Svc::default().fit(&x, &labels)?,
        NuSvc::default().fit(&x, &labels)?,
        NearestPointSvc::default().fit(&x, &labels)?,
    ] {
        assert_eq!(model.classify(&x)?.iter().map(ToString::to_string).collect::<Vec<_>>(), labels);
        assert!(message(model.predict(&x)).contains("classifier"));
    }
    let hard = NearestPointSvc { c: f64::INFINITY, kernel: KernelKind::Linear.into(), ..Default::default() };
    assert_close([hard.fit(x.slice(s![..4, ..]), &[0, 0, 1, 1])?.report().hulls[0].distance], [3.0], 1e-9);
    assert!(matches!(hard.fit(x.slice(s![..3, ..]), &[true, false, true]), Err(Error::NotSeparable { .. })));
    Ok(())
}

#[test]
fn bad_input_is_an_error_that_names_the_argument() {
    let (x, y) = wave();
    let (mut holed, weights) = (x.clone(), Array1::from_elem(200, f64::INFINITY));
    holed[[7, 0]] = f64::NAN;
    let weighted = FitOptions { weights: Some(weights.view()), ..FitOptions::default() };
    let failing = Callable::new((200, 200), |_, _| Err("no luck".into()));
    let precomputed = Svr { kernel: KernelKind::Precomputed.into(), ..Svr::default() };
    let cases = [
        (NuLpr::default().fit(&holed, &y), "X contains NaN"),
        (Svr::default().fit(&x, holed.column(0)), "y contains NaN"),
        (Svc::default().fit(&x, holed.column(0)), "y contains NaN"),
        (Lpr::default().fit(&x, y.slice(s![1..])), "y has 199 rows"),
        (NuSvr::default().fit(x.slice(s![..0, ..]), y.slice(s![..0])), "X has no rows"),
        (NuSvr::default().fit(x.slice(s![.., ..0]), &y), "X has no features"),
        (OneClassSvm::default().fit_with(&x, &weighted), "sample_weight contains infinity"),
        (NuLpr { nu: f64::NAN, ..NuLpr::default() }.fit(&x, &y), "nu must be in (0, 1], got NaN"),
        (NuLpr { c: Cost::Value(-1.0), ..NuLpr::default() }.fit(&x, &y), "C must be"),
        (QuantileLpr { quantile: 1.0, ..QuantileLpr::default() }.fit(&x, &y), "quantile must be"),
        (Svc { c: f64::NAN, ..Svc::default() }.fit(&x, &[0; 200]), "C must be"),
        (Svc::default().fit(&x, &[0; 200]), "y needs at least two classes"),
        (Svr { kernel: Kernel::rbf(f64::NAN), ..Svr::default() }.fit(&x, &y), "gamma must be"),
        (Svr::default().fit(&failing, &y), "kernel must be precomputed"),
        (NuLpr::default().fit(&failing, &y), "kernel must be precomputed"),
        (LeanRegressor::default().fit(&failing, &y), "X must hold features"),
        (precomputed.fit(&failing, &y), "the kernel function failed: no luck"),
    ];
    for (result, expected) in cases {
        let found = message(result);
        assert!(found.starts_with(expected), "{found:?} is not {expected:?}");
    }
    assert!(message(Csr::new(2, &[0, 1], &[2], &[1.0])).contains("column 2"));
    assert!(message(Csr::new(2, &[0, 5], &[1], &[1.0])).contains("row pointers"));
    assert!(
        message(Svr::default().fit(&x, &y).unwrap().predict(&Array2::<f64>::zeros((1, 2))))
            .contains("2 features")
    );
}

#[test]
fn limits_end_a_fit() -> Result<()> {
    let (x, y) = wave();
    let with = |context| FitOptions { context, ..FitOptions::default() };
    let model = NuLpr { max_iter: Some(1), ..NuLpr::default() }.fit(&x, &y)?;
    assert!(model.report().status == Status::IterationLimit && model.report().warnings[0].convergence);
    let whole = NuLpr { solver: Method::InteriorPoint, ..NuLpr::default() };
    assert!(matches!(
        whole.fit_with(&x, &y, &with(Context { memory_limit: 1 << 20, ..Context::default() })),
        Err(Error::Memory { .. })
    ));
    // The listener outlasts the interval between polls, however fast the machine is.
    let slow = Arc::new(|_: &Progress| std::thread::sleep(std::time::Duration::from_millis(60)));
    let cancelled = Context { cancel: Some(Arc::new(|| true)), progress: Some(slow), ..Context::default() };
    assert!(matches!(whole.fit_with(&x, &y, &with(cancelled)), Err(Error::Interrupted)));
    Ok(())
}

#[test]
fn a_saved_model_predicts_the_same() -> Result<()> {
    let ((x, y), folder) = (wave(), tempfile::tempdir()?);
    let model = NuLpr { nu: 0.2, kernel: Kernel::rbf(0.5), ..NuLpr::default() }.fit(&x, &y)?;
    model.save_with_certificate(folder.path().join("model"))?;
    let loaded = Model::load(folder.path().join("model"))?;
    assert_eq!(
        (loaded.predict(&x)?, loaded.report(), loaded.estimator()),
        (model.predict(&x)?, model.report(), model.estimator())
    );
    assert_close(Model::load("tests/fixtures/from_rust.safetensors")?.predict(&x)?, model.predict(&x)?, 1e-7);
    Ok(())
}

#[test]
fn models_that_python_saved_predict_the_same() -> Result<()> {
    use serde_json::Value;
    fn numbers(value: &Value) -> Vec<f64> {
        value.as_array().map_or_else(
            || vec![value.as_f64().unwrap_or(f64::NAN)],
            |items| items.iter().flat_map(numbers).collect(),
        )
    }
    let expected: Value = serde_json::from_str(include_str!("fixtures/format1/expected.json")).unwrap();
    for (name, expected) in expected.as_object().unwrap() {
        let (model, rows) =
            (Model::load(format!("tests/fixtures/format1/{name}.safetensors"))?, &expected["rows"]);
        let x = Array1::from(numbers(&rows["data"]));
        let (x, mut table) = (x.to_shape((3, x.len() / 3)).unwrap(), Table::default());
        for (j, name) in rows["columns"].as_array().into_iter().flatten().enumerate() {
            let text: Vec<_> = (0..3).map(|i| rows["data"][i][j].as_str().map(String::from)).collect();
            let values = if text.iter().any(Option::is_some) {
                Values::Text(text.into_iter().collect())
            } else {
                Values::Numbers(x.column(j).to_vec())
            };
            table.columns.insert(0, (name.as_str().unwrap().into(), values));
        }
        let query = if table.columns.is_empty() { model.query(x.view()) } else { model.query_table(&table) };
        assert_close(
            if model.classes().len() > 2 { query.scores()? } else { query.decisions()? },
            numbers(&expected["output"]),
            1e-9,
        );
        if !model.classes().is_empty() {
            assert_eq!(serde_json::json!(query.labels()?), expected["predict"]);
        }
        if model.calibration().is_some() {
            assert_close(query.interval()?, numbers(&expected["interval"]), 1e-9);
        }
    }
    Ok(())
}

#[test]
fn probabilities_favour_the_predicted_class() -> Result<()> {
    let (x, y) = wave();
    let labels: Vec<i64> = y.iter().map(|value| value.round() as i64).collect();
    let model = Svc { probability: true, ..Svc::default() }.fit(&x, &labels)?;
    let query = model.query(&x);
    for (row, class) in query.probabilities()?.rows().into_iter().zip(query.class_indices()?) {
        assert!((row.sum() - 1.0).abs() < 1e-12 && row.iter().all(|&other| other <= row[class]));
    }
    assert!(message(Svc::default().fit(&x, &labels)?.query(&x).probabilities()).contains("no probabilities"));
    Ok(())
}
