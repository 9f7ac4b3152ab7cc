//! A predictor in the form that an exporter translates: flat tables of numbers, at one precision.
//!
//! What every exporter would otherwise work out for itself is settled here: each feature's rule, the
//! folding of scales and linear kernels, and whether single precision will do.

mod features;
mod learned;
mod rounding;
mod sums;

use crate::predictor::tube::Bumps;
use crate::predictor::{Output, Predictor, Terms};
use crate::runtime::error::Result;
use crate::runtime::{Context, Runtime};
pub(super) use features::{Column, Features, Rule};
pub(super) use learned::{Learned, Line};
pub(super) use sums::Sums;

/// The arithmetic that an export is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Precision {
    /// With `expands`, even ‖x‖² − 2x·z + ‖z‖² is accurate enough for a squared distance.
    Single {
        expands: bool,
    },
    Double,
}

/// The terms, on the features as the plan's rules make them.
pub(super) enum Body<'a> {
    Sums(Box<Sums>),
    Learned(Learned<'a>),
}

pub(super) struct Plan<'a> {
    pub features: Features<'a>,
    pub body: Body<'a>,
    pub outputs: usize,
    pub output: &'a Output,
    pub precision: Precision,
}

impl<'a> Plan<'a> {
    /// The plan in single precision if `single` asks for it and that is accurate enough.
    pub(super) fn new(predictor: &'a Predictor, single: bool, context: &Context) -> Result<Self> {
        predictor.require_self_contained()?;
        let runtime = &Runtime::start(context)?;
        if single {
            let plan = Self::lower(predictor, true, runtime)?;
            let precision = plan.least_precision(context)?;
            if precision != Precision::Double {
                return Ok(Self { precision, ..plan });
            }
        }
        Self::lower(predictor, false, runtime)
    }

    /// With `centred`, the features are moved to where a float resolves them best.
    fn lower(predictor: &'a Predictor, centred: bool, runtime: &Runtime) -> Result<Self> {
        let mut features = Features::of(predictor, runtime)?;
        let body = match predictor.terms() {
            Terms::Kernel(expansion) => {
                let bumps = predictor.calibration().and(predictor.tube()).and_then(|tube| tube.bumps.clone());
                let mut sums = Sums::new(expansion, bumps, &mut features, runtime)?;
                if centred {
                    sums.centre(&mut features);
                }
                Body::Sums(sums.into())
            }
            Terms::Learned(terms) => {
                let mut learned = Learned::new(terms);
                if centred {
                    learned.centre(&mut features);
                }
                Body::Learned(learned)
            }
        };
        let (outputs, output) = (predictor.terms().outputs(), predictor.output());
        Ok(Self { features, body, outputs, output, precision: Precision::Double })
    }

    /// The tube's bumps, if an interval needs them.
    pub(super) fn bumps(&self) -> Option<&Bumps> {
        if let Body::Sums(sums) = &self.body { sums.bumps.as_ref() } else { None }
    }

    pub(super) fn is_single(&self) -> bool {
        self.precision != Precision::Double
    }
}
