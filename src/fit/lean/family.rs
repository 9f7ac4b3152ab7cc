//! Learning a pair of kernels side by side, for as long as their average improves on held-out rows.

use std::time::{Duration, Instant};

use super::splits::Split;
use crate::runtime::error::Result;
use crate::runtime::{Progress, Runtime, Stage};
use crate::solve::learn::{Assessment, Descent, Learned, Loss, Random, Recipe};

/// The held-out rows are scored this many times over the first three quarters of the steps. The last
/// quarter is kept for all the rows.
const CHECKS: usize = 12;
/// An earlier check is preferred only if its loss is lower by this factor and by this many standard
/// errors, since the average of more kernels, and the last quarter, favour the later one.
const CLEARLY_EARLIER: (f64, f64) = (1.015, 2.0);
/// Learning stops after this many checks in a row that are clearly worse than the best.
const PATIENCE: usize = 4;
/// The two kernels of a pair start from broad and from sharp terms, so that their errors differ.
const SHARPNESS: [f32; 2] = [0.55, 1.6];
/// The shares of a time limit by which the search, and then the last quarters, must end.
const TIME_SHARES: [f64; 2] = [0.6, 0.8];

/// A kernel that has not yet seen the held-out rows of the first split.
pub(super) struct Member<'a> {
    pub descent: Descent<'a>,
    /// The scores of the held-out rows of all splits, each from a kernel learned in the same way.
    pub scores: Vec<f32>,
}

/// What every pair is learned with.
pub(super) struct Learner<'a> {
    runtime: &'a Runtime,
    pub loss: &'a Loss,
    pub splits: &'a [Split],
    /// The held-out rows of all splits.
    pub held: Vec<usize>,
    seed: u64,
    pairs: usize,
    deadlines: [Option<Instant>; 2],
    /// Whether the time limit has cut any learning short.
    pub cut_short: bool,
    pub history: Vec<Progress>,
    steps: usize,
    /// The work that is done, and that may still be needed, in the units of [`Self::cost`].
    done: f64,
    pub left: f64,
}

impl<'a> Learner<'a> {
    pub(super) fn new(
        runtime: &'a Runtime,
        loss: &'a Loss,
        splits: &'a [Split],
        seed: u64,
        clock: (Instant, Option<Duration>),
    ) -> Self {
        let deadlines = TIME_SHARES.map(|share| clock.0.checked_add(clock.1?.mul_f64(share)));
        let held = splits.iter().flat_map(|split| &split.held).copied().collect();
        Self {
            runtime,
            loss,
            splits,
            held,
            seed,
            pairs: 0,
            deadlines,
            cut_short: false,
            history: Vec::new(),
            steps: 0,
            done: 0.0,
            left: 0.0,
        }
    }

    /// The rough nanoseconds that one kernel takes on one split.
    pub(super) fn cost(&self, recipe: &Recipe) -> f64 {
        let (channels, outputs) = (self.splits[0].channels.channels.len(), self.loss.outputs());
        let row =
            channels * (4 + (recipe.rank + outputs) / 8) + recipe.terms * (8 + 2 * recipe.rank + outputs) / 8;
        (recipe.steps * (3000 + recipe.batch * row) + recipe.refinements * 20_000 * self.loss.rows.len())
            as f64
    }

    /// Whether the search must end.
    pub(super) fn out_of_time(&mut self) -> bool {
        self.cut_short |= is_past(self.deadlines[0]);
        self.cut_short
    }

    /// A pair of kernels, and the held-out loss of their average.
    pub(super) fn pair(&mut self, recipe: Recipe) -> Result<(Vec<Member<'a>>, f64)> {
        self.pairs += 1;
        let mut descents = Vec::new();
        let refines = recipe.refinements > 0;
        for (member, sharpness) in SHARPNESS.into_iter().enumerate() {
            let recipe = Recipe { sharpness: if refines { recipe.sharpness } else { sharpness }, ..recipe };
            for split in self.splits {
                let channels = split.straight.as_ref().filter(|_| refines).unwrap_or(&split.channels);
                let random = Random::new(self.seed, 8 + 2 * self.pairs + member);
                descents.push((
                    Descent::new(channels, self.loss, &split.train, recipe, random),
                    &split.held,
                    Vec::new(),
                ));
            }
        }
        let checks = if refines { 1 } else { CHECKS };
        let (steps, work) = (
            recipe.steps * 3 / 4 / checks,
            self.cost(&recipe) * 0.75 * descents.len() as f64 / checks as f64,
        );
        let (mut best, mut kept, mut worse) = (None::<Assessment>, None, 0);
        for _ in 0..checks {
            let (runtime, deadline) = (self.runtime, self.deadlines[0]);
            runtime.each(&mut descents, work, |(descent, held, scores)| {
                advance(runtime, descent, steps, recipe.refinements, deadline)?;
                *scores = descent.scores(held);
                Ok(())
            })?;
            self.report(steps, work, 2 * recipe.terms);
            let scores: Vec<Vec<f32>> = descents
                .chunks(self.splits.len())
                .map(|splits| splits.iter().flat_map(|each| &each.2).copied().collect())
                .collect();
            let now = self.loss.assess(&self.held, &mean(scores.iter().map(|scores| (&scores[..], 0.5))));
            let (factor, errors) = (CLEARLY_EARLIER.0, CLEARLY_EARLIER.1);
            let is_worse =
                |best: &Assessment| now.loss > (best.loss * factor).max(best.loss + errors * now.doubt(best));
            worse = if best.as_ref().is_some_and(is_worse) { worse + 1 } else { 0 };
            if worse == 0 {
                let loss = now.loss;
                let firsts = descents.iter().step_by(self.splits.len());
                kept = Some((
                    firsts
                        .zip(scores)
                        .map(|(first, scores)| Member { descent: first.0.clone(), scores })
                        .collect(),
                    loss,
                ));
            }
            best = best.filter(|best| best.loss < now.loss).or(Some(now));
            if worse == PATIENCE || self.out_of_time() {
                break;
            }
        }
        Ok(kept.unwrap_or_default())
    }

    /// Gives the chosen kernels their last steps, on every row of the sample.
    pub(super) fn conclude(&mut self, mut members: Vec<Member<'a>>) -> Result<Vec<Learned>> {
        let (runtime, deadline) = (self.runtime, self.deadlines[1]);
        let terms = members.iter().map(|member| member.descent.recipe().terms).sum();
        let work: f64 = members.iter().map(|member| self.cost(&member.descent.recipe()) / 4.0).sum();
        let mut learned: Vec<Option<Learned>> = members.iter().map(|_| None).collect();
        self.left = work;
        self.report(0, 0.0, terms);
        runtime.each(members.iter_mut().zip(&mut learned), work, |(Member { descent, .. }, learned)| {
            let steps = descent.plan_last_quarter();
            let refinements = descent.recipe().refinements / 2;
            advance(runtime, descent, if refinements > 0 { 0 } else { steps }, refinements, deadline)?;
            *learned = Some(descent.extract());
            Ok(())
        })?;
        self.cut_short |= is_past(deadline);
        self.report(0, work, terms);
        Ok(learned.into_iter().flatten().collect())
    }

    fn report(&mut self, steps: usize, work: f64, terms: usize) {
        (self.steps, self.done, self.left) =
            (self.steps + steps, self.done + work, (self.left - work).max(0.0));
        let gap = self.left / (self.done + self.left).max(1.0);
        self.runtime.report(
            &mut self.history,
            Progress { stage: Stage::Learning, iteration: self.steps, terms, gap },
        );
    }
}

fn advance(
    runtime: &Runtime,
    descent: &mut Descent,
    steps: usize,
    refinements: usize,
    deadline: Option<Instant>,
) -> Result<()> {
    let go_on = || runtime.check().map(|()| !is_past(deadline));
    descent.advance(steps, go_on)?;
    if refinements > 0 { descent.refine(refinements, go_on) } else { Ok(()) }
}

fn is_past(deadline: Option<Instant>) -> bool {
    deadline.is_some_and(|deadline| Instant::now() > deadline)
}

/// The weighted sum of some lists of scores.
pub(super) fn mean<'s>(parts: impl IntoIterator<Item = (&'s [f32], f32)>) -> Vec<f32> {
    let mut sums = Vec::new();
    for (scores, weight) in parts {
        sums.resize(scores.len(), 0.0);
        sums.iter_mut().zip(scores).for_each(|(sum, score)| *sum += weight * score);
    }
    sums
}
