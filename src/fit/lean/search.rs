//! Which kernels to learn.
//!
//! An average of a few small kernels predicts better than one large one, and their learning shares out
//! between threads. Pairs of growing size are learned while size pays, then pairs of the best size that
//! are smoothed more and less. The choices depend on held-out losses, never on time or threads.

use super::MaxTerms;
use super::choice::{Choice, EXACT, MOST_TERMS, choose};
use super::family::{Learner, Member};
use crate::runtime::error::Result;
use crate::solve::learn::Recipe;

/// The ladder: a kernel's terms, its steps against the usual number, and the fraction of the loss
/// that the rung before must have saved over the one before that.
const RUNGS: [(usize, f32, f64); 4] =
    [(8, 0.6, 0.0), (32, 1.0, f64::MIN), (64, 2.5, 0.02), (128, 4.0, 0.035)];
/// Factors on the input noise, the priors and the channels' price, for the pairs that follow the ladder.
const VARIATIONS: [[f32; 3]; 2] = [[0.35, 0.75, 0.4], [2.0, 1.3, 2.0]];
/// Targets that are fitted to this share of their variance may have no noise. They get a small pair that
/// is refined or, failing that and at a third of it, a longer one of at most `POLISH_STEPS` steps, neither of them smoothed.
const NOISELESS: f64 = 0.015;
const REFINEMENTS: usize = 80;
const POLISH_STEPS: usize = 24_000;
/// With this many rows, smoothing hardly matters, and the variations are skipped.
const PLENTY: usize = 100_000;
/// Samples of this many rows get the larger batch. Smaller ones gain more from more steps.
const LARGE: usize = 12_000;
/// A budget of this many terms is split between two kernels, and four times as many between four.
const SPLIT_BUDGET: usize = 48;

/// How roughly the curves are stored: usually, and under a budget that one kernel takes.
const COARSENESS: [f64; 2] = [5e-3, 2e-2];

struct Pair<'a> {
    recipe: Recipe,
    members: Vec<Member<'a>>,
    loss: f64,
}

struct Search<'s, 'a> {
    learner: &'s mut Learner<'a>,
    /// The most terms that one kernel may have.
    most_terms: usize,
    /// The best first.
    pairs: Vec<Pair<'a>>,
}

/// `linear` has the linear model's held-out scores. Errors beyond `outlier` times the usual count less.
pub(super) fn search<'a>(
    learner: &mut Learner<'a>,
    budget: MaxTerms,
    linear: Option<&[f32]>,
    outlier: f32,
) -> Result<Choice<'a>> {
    let is_solved = linear.is_some_and(|scores| learner.loss.assess(&learner.held, scores).loss < EXACT);
    let mut search = Search { learner, most_terms: MOST_TERMS, pairs: Vec::new() };
    if !is_solved && search.learner.splits.iter().all(|split| !split.channels.channels.is_empty()) {
        match budget {
            MaxTerms::Auto => search.climb(outlier)?,
            MaxTerms::Value(terms) => search.spend(terms, outlier)?,
        }
    }
    let members = search.pairs.into_iter().flat_map(|pair| pair.members).collect();
    Ok(choose(learner, members, budget, linear))
}

impl<'a> Search<'_, 'a> {
    fn recipe(&self, terms: usize, effort: f32, outlier: f32) -> Recipe {
        let (loss, split) = (self.learner.loss, &self.learner.splits[0]);
        let (rows, channels, classifies) =
            (loss.rows.len(), split.channels.channels.len(), loss.classifies());
        let batch = if rows < LARGE { 64 } else { 128 };
        // With the outputs beside them, these ranks fill whole vectors.
        let rank = match (channels + split.features).div_ceil(3) {
            ..=5 => 7,
            6..=7 => 8,
            8..=12 => 12,
            30.. if loss.outputs() > 4 => 24,
            _ => 15,
        };
        Recipe {
            terms: terms.min(rows),
            rank: rank.min(channels + 1),
            steps: (effort * 7_680.0 / batch as f32 * (rows as f32).sqrt().max(12.0)) as usize,
            batch,
            refinements: 0,
            sharpness: 1.0,
            metric_step: if classifies { 1.8 } else { 1.2 },
            input_noise: if classifies { 0.14 } else { 0.035 },
            shrinkage: 1.0,
            channel_price: if classifies { 3.0 } else { 7.5 },
            outlier,
            coarseness: COARSENESS[0],
        }
    }

    /// Learns a pair unless time is up, and returns its loss. `after` is the work that may follow.
    fn learn(&mut self, recipe: Recipe, after: f64) -> Result<f64> {
        if !self.pairs.is_empty() && self.learner.out_of_time() {
            return Ok(f64::INFINITY);
        }
        self.learner.left = self.work(&recipe) + after;
        let (members, loss) = self.learner.pair(recipe)?;
        self.pairs
            .insert(self.pairs.partition_point(|pair| pair.loss <= loss), Pair { recipe, members, loss });
        Ok(loss)
    }

    fn work(&self, recipe: &Recipe) -> f64 {
        self.learner.cost(recipe) * (1.5 * self.learner.splits.len() as f64 + 0.5)
    }

    fn climb(&mut self, outlier: f32) -> Result<()> {
        let recipes = RUNGS.map(|(terms, effort, _)| self.recipe(terms, effort, outlier));
        let (mut last, mut saved) = (f64::INFINITY, 0.0);
        for (rung, (terms, _, needed)) in RUNGS.into_iter().enumerate() {
            if rung > 0 && (saved < needed || terms * 2 > self.learner.loss.rows.len()) {
                break;
            }
            // Either the next rung follows, or the variations of this one.
            let after = self.work(recipes.get(rung + 1).unwrap_or(&Recipe { steps: 0, ..recipes[rung] }));
            let loss = self.learn(recipes[rung], after)?;
            (saved, last) = (1.0 - loss / last, loss);
        }
        if self.polish(POLISH_STEPS / 2)? {
            return Ok(());
        }
        let best = self.pairs[0].recipe;
        let variations = if self.learner.loss.rows.len() < PLENTY { VARIATIONS.len() } else { 0 };
        let count = (MOST_TERMS / (2 * best.terms) - 1).min(variations);
        for (done, [noise, shrinkage, price]) in VARIATIONS.into_iter().take(count).enumerate() {
            let recipe = Recipe {
                input_noise: noise * best.input_noise,
                shrinkage: shrinkage * best.shrinkage,
                channel_price: price * best.channel_price,
                ..best
            };
            self.learn(recipe, self.work(&best) * (count - done - 1) as f64)?;
        }
        Ok(())
    }

    /// A small budget goes to the better kernel of a pair, and a larger one to all of one or two pairs.
    fn spend(&mut self, budget: usize, outlier: f32) -> Result<()> {
        let kernels = if budget >= 4 * SPLIT_BUDGET { 4 } else { 1 + usize::from(budget >= SPLIT_BUDGET) };
        let terms = (budget / kernels).min(2 * MOST_TERMS);
        self.most_terms = terms;
        let effort = if kernels == 1 { 2.0 } else { (terms as f32 / 32.0).powf(1.2).clamp(1.0, 4.0) };
        let mut recipe = self.recipe(terms, effort, outlier);
        if kernels == 1 {
            recipe.coarseness *= COARSENESS[1] / COARSENESS[0];
            recipe.rank = recipe.rank.min(self.learner.splits[0].features + 1);
        }
        for later in (0..kernels.div_ceil(2)).rev().filter(|_| terms > 0) {
            self.learn(recipe, self.work(&recipe) * later as f64)?;
        }
        self.polish(POLISH_STEPS / 4).map(drop)
    }

    /// Learns without smoothing, if the targets seem to have no noise and the best pair took at most
    /// `most_steps`. Returns whether that paid.
    fn polish(&mut self, most_steps: usize) -> Result<bool> {
        let Some(&Pair { recipe, loss, .. }) = self.pairs.first() else { return Ok(false) };
        if self.learner.loss.classifies() || loss > NOISELESS || recipe.steps > most_steps {
            return Ok(false);
        }
        let unsmoothed = Recipe { input_noise: 0.0, channel_price: recipe.channel_price / 5.0, ..recipe };
        if let Some(straight) = &self.learner.splits[0].straight {
            let terms = (self.learner.loss.rows.len() / 20).clamp(6, 20).min(self.most_terms);
            let rank = (straight.channels.len() + 1).min(6);
            if self
                .learn(Recipe { terms, rank, steps: 1_500, refinements: REFINEMENTS, ..unsmoothed }, 0.0)?
                < loss / 2.0
            {
                return Ok(true);
            }
        }
        if loss > NOISELESS / 3.0 {
            return Ok(false);
        }
        let longer = Recipe { steps: (6 * recipe.steps).min(POLISH_STEPS), ..unsmoothed };
        Ok(self.learn(longer, 0.0)? < loss / 2.0)
    }
}
