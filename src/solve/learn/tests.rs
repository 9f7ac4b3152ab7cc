use super::network::Network;
use super::parameters::*;
use super::start::start;
use super::*;
use crate::data::Input;
use crate::predictor::LearnedTerms;
use crate::runtime::Runtime;

const ROWS: usize = 48;
const RECIPE: Recipe = Recipe {
    terms: 5,
    rank: 3,
    steps: 400,
    sharpness: 1.0,
    metric_step: 1.0,
    input_noise: 0.0,
    shrinkage: 1.0,
    channel_price: 0.3,
    batch: 64,
    refinements: 0,
    outlier: 1e6,
    coarseness: 3e-3,
};

fn runtime() -> Runtime {
    Runtime::start(&crate::Context::default()).unwrap()
}

/// A number, a number with gaps, and a category.
fn features(random: &mut Random) -> Vec<Feature> {
    let mut column = |place: usize, codes, cell: fn(f64, usize) -> f64| Feature {
        place,
        codes,
        values: (0..ROWS).map(|i| cell(random.uniform(), i)).collect(),
    };
    vec![
        column(0, None, |x, _| 100.0 * x * x),
        column(1, None, |x, i| if i % 5 == 0 { f64::NAN } else { x }),
        column(2, Some(4), |x, _| (4.0 * x).floor()),
    ]
}

fn losses(random: &mut Random) -> Vec<Loss> {
    let weights: Vec<f32> = (0..ROWS).map(|_| 0.5 + random.uniform() as f32).collect();
    let values = |columns| Targets::Values {
        values: (0..ROWS * columns).map(|k| (k as f32).sin()).collect(),
        columns,
        quantiles: Vec::new(),
    };
    let classes = |count| Targets::Classes { index: (0..ROWS).map(|i| i % count).collect(), count };
    [values(1), values(2), classes(2), classes(3)].map(|targets| Loss::new(targets, weights.clone())).into()
}

/// The weighted loss, written out without the code under test.
fn objective(network: &mut Network, parameters: &Parameters, loss: &Loss, rows: &[usize]) -> f64 {
    network.load_curves(parameters);
    network.load(parameters);
    network.read(rows);
    network.forward(rows.len());
    let row_loss = |i: usize| {
        let scores: Vec<f64> =
            network.scores.row(i)[..loss.outputs()].iter().map(|&score| score.into()).collect();
        match &loss.targets {
            Targets::Values { values, columns, .. } => scores
                .iter()
                .zip(&values[i * columns..])
                .map(|(score, &y)| (score - f64::from(y)).powi(2) / 2.0)
                .sum(),
            Targets::Classes { index, count: 2 } => scores[0].exp().ln_1p() - index[i] as f64 * scores[0],
            Targets::Classes { index, .. } => {
                scores.iter().map(|score| score.exp()).sum::<f64>().ln() - scores[index[i]]
            }
        }
    };
    rows.iter().map(|&i| f64::from(loss.weights[i]) * row_loss(i)).sum()
}

#[test]
fn every_gradient_matches_finite_differences() {
    let (mut random, rows) = (Random::new(0, 0), (0..ROWS).collect::<Vec<_>>());
    let channels = Channels::new(&runtime(), &features(&mut random), 12, 2, &mut random).unwrap();
    for loss in losses(&mut random) {
        let (architecture, mut parameters) = start(&channels, &loss, &rows, &RECIPE, &mut random);
        let (mut gradient, mut network) = (architecture.zeros(), Network::new(architecture.clone()));
        let outputs = loss.outputs();
        let used =
            [channels.nodes() - 1, RECIPE.rank + outputs, architecture.channels(), 5, 5, 5, 5, outputs];
        let entries = |group: usize, stride: usize, length: usize| {
            (0..length).filter(move |k| k % stride < used[group])
        };
        for (group, values) in parameters.iter_mut().enumerate() {
            entries(group, values.stride, values.len()).for_each(|k| values[k] += 0.1 * random.normal());
        }
        objective(&mut network, &parameters, &loss, &rows);
        loss.slopes(&rows, &mut network.scores, &mut [1.0; 3], RECIPE.outlier, 1.0);
        network.backward(&rows, &mut gradient);
        network.finish_gradient(&parameters, &mut gradient, 0.0);
        channels.pull_back(&mut gradient[CURVE]);
        for (group, slopes) in gradient.iter().enumerate() {
            let largest = slopes.iter().fold(0.0f32, |largest, slope| largest.max(slope.abs()));
            assert!(largest > 0.05, "group {group} has no gradient to check");
            for k in entries(group, slopes.stride, slopes.len()) {
                let mut at = |shift: f32| {
                    let mut moved = parameters.clone();
                    moved[group][k] += shift;
                    objective(&mut network, &moved, &loss, &rows)
                };
                let difference = ((at(3e-3) - at(-3e-3)) / 6e-3) as f32;
                assert!(
                    (difference - slopes[k]).abs() < 5e-3 * largest,
                    "group {group}, entry {k}: {difference} and {}",
                    slopes[k]
                );
            }
        }
    }
}

#[test]
fn the_extracted_kernel_gives_the_scores_that_were_learned() {
    let (mut random, rows) = (Random::new(1, 0), (0..ROWS).collect::<Vec<_>>());
    let features = features(&mut random);
    let channels = Channels::new(&runtime(), &features, 12, 2, &mut random).unwrap();
    let x = ndarray::Array2::from_shape_fn((ROWS, 3), |(i, k)| features[k].values[i]);
    let values = x
        .rows()
        .into_iter()
        .map(|row| ((row[0] / 20.0).sin() + row[2] % 2.0 + 0.3 * random.uniform()) as f32)
        .collect();
    let loss = Loss::new(Targets::Values { values, columns: 1, quantiles: Vec::new() }, vec![1.0; ROWS]);
    let mut descent = Descent::new(&channels, &loss, &rows, RECIPE, random);
    descent.advance(RECIPE.steps, || Ok(true)).unwrap();
    let (scores, Learned { kernel, intercepts, .. }) = (descent.scores(&rows), descent.extract());
    assert!(loss.assess(&rows, &scores).loss < 0.05);
    let decisions =
        LearnedTerms::new(3, vec![kernel], intercepts).decisions(Input::from(&x), 0..ROWS).unwrap();
    assert!(decisions.iter().zip(scores).all(|(decision, score)| (decision - f64::from(score)).abs() < 0.05));
}
