//! Which of the learned kernels to keep: the smallest average that is about as good as any.

use super::MaxTerms;
use super::family::{Learner, Member, mean};
use crate::solve::learn::Assessment;

/// The size that `MaxTerms::Auto` never passes.
pub(super) const MOST_TERMS: usize = 256;
/// A model has at most this many kernels, since each brings its own curves and metric.
const MOST_KERNELS: usize = 6;
/// A smaller model is about as good if its squared error, or its log loss, is within this factor.
const ABOUT_AS_GOOD: [f64; 2] = [1.012, 1.008];
/// Held-out losses are noisy, and averages are safe. So a candidate is charged this many standard errors
/// of its difference from the widest average.
const CAUTION: f64 = 0.5;
/// Losses below this are rounding error.
pub(super) const EXACT: f64 = 1e-10;

/// The kernels to average, and the share that goes to the linear model.
pub(super) struct Choice<'a> {
    pub members: Vec<Member<'a>>,
    pub linear_share: f32,
    /// The factor that calibrates the average's logits.
    pub factor: f64,
    /// The scores of the held-out rows.
    pub scores: Vec<f32>,
}

struct Candidate {
    group: Vec<usize>,
    linear_share: f32,
    terms: usize,
    scores: Vec<f32>,
    assessment: Assessment,
}

/// `members` are pairs, the best first. `linear` has the linear model's held-out scores.
pub(super) fn choose<'a>(
    learner: &Learner,
    members: Vec<Member<'a>>,
    budget: MaxTerms,
    linear: Option<&[f32]>,
) -> Choice<'a> {
    let Learner { loss, held, .. } = learner;
    let (most, slack) = match budget {
        MaxTerms::Auto => (MOST_TERMS, ABOUT_AS_GOOD[usize::from(loss.classifies())]),
        MaxTerms::Value(terms) => (terms, 1.0),
    };
    let sizes: Vec<usize> = members.iter().map(|member| member.descent.recipe().terms).collect();
    let candidate = |group: Vec<usize>, linear_share: f32| {
        let kernels =
            group.iter().map(|&k| (&members[k].scores[..], (1.0 - linear_share) / group.len() as f32));
        let scores = mean(kernels.chain(linear.map(|scores| (scores, linear_share))));
        let scores = if scores.is_empty() { loss.baseline.repeat(held.len()) } else { scores };
        let terms = group.iter().map(|&k| sizes[k]).sum();
        Candidate { assessment: loss.assess(held, &scores), group, linear_share, terms, scores }
    };
    let mut candidates = vec![candidate(Vec::new(), f32::from(linear.is_some()))];
    // Half of a linear model is worth a try only if it is not far behind.
    let is_close = |other: &Candidate, linear: f64| linear < 1.5 * other.assessment.loss;
    for group in groups(&sizes, most) {
        candidates.push(candidate(group.clone(), 0.0));
        if linear.is_some()
            && candidates.last().is_some_and(|last| is_close(last, candidates[0].assessment.loss))
        {
            candidates.push(candidate(group, 0.5));
        }
    }
    let widest =
        candidates.iter().filter(|each| each.linear_share == 0.0).rev().max_by_key(|each| each.group.len());
    let charged = |each: &Candidate| {
        // The two kernels of a pair are equally good but for chance, so each is judged by both.
        let is_twin = |other: &&Candidate| {
            matches!((&each.group[..], &other.group[..]), ([a], [b]) if a / 2 == b / 2)
                && other.linear_share == each.linear_share
        };
        let twins: Vec<f64> = candidates.iter().filter(is_twin).map(|twin| twin.assessment.loss).collect();
        let loss = if twins.len() == 2 { (twins[0] + twins[1]) / 2.0 } else { each.assessment.loss };
        let doubt =
            widest.filter(|_| each.terms > 0).map_or(0.0, |widest| each.assessment.doubt(&widest.assessment));
        loss + CAUTION * doubt
    };
    let losses: Vec<f64> = candidates.iter().map(charged).collect();
    let least = losses.iter().copied().fold(f64::INFINITY, f64::min);
    let good = candidates.into_iter().zip(losses).filter(|(_, loss)| *loss <= least * slack + EXACT);
    let order = |(a, _): &(Candidate, _), (b, _): &(Candidate, _)| {
        a.terms.cmp(&b.terms).then(a.assessment.loss.total_cmp(&b.assessment.loss))
    };
    let (best, _) = good.min_by(order).expect("the least loss is good");
    let members =
        members.into_iter().enumerate().filter(|(k, _)| best.group.contains(k)).map(|(_, member)| member);
    Choice {
        members: members.collect(),
        linear_share: best.linear_share,
        factor: best.assessment.factor,
        scores: best.scores,
    }
}

/// Each kernel, each pair, and the best pairs together, as far as they have at most `most` terms.
fn groups(sizes: &[usize], most: usize) -> Vec<Vec<usize>> {
    let fits = |group: &[usize]| {
        group.len() <= MOST_KERNELS && group.iter().map(|&k| sizes[k]).sum::<usize>() <= most
    };
    let (mut groups, mut union) = (Vec::new(), Vec::new());
    for first in (0..sizes.len()).step_by(2) {
        groups.extend([vec![first], vec![first + 1], vec![first, first + 1]]);
        let wider = [&union[..], &[first, first + 1]].concat();
        if fits(&wider) {
            groups.extend((!union.is_empty()).then(|| wider.clone()));
            union = wider;
        }
    }
    groups.retain(|group| fits(group));
    groups
}
