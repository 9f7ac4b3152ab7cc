//! The active points, whose outputs are kept up to date, and the shrunk ones, which wait.

use super::working_set::WHOLE;
use crate::kernel::{Square, Store};
use crate::linalg::{Real, axpy, dot, gather, nonzero, spread_sample};
use crate::runtime::error::Result;
use crate::solve::qp::extremes::Extremes;
use crate::solve::qp::state::State;

/// Points are shrunk when this share of them can be: that pays for packing the rest again.
const SHRINK_SHARE: f64 = 0.25;
const FEWEST_TO_SHRINK: usize = 192;
/// Packing a row costs as much as this many of its entries.
const PACKING_ENTRIES: usize = 100;

pub(super) struct ActiveSet<'a, T> {
    /// Ascending.
    pub points: Vec<usize>,
    /// Columns of K over those points, while they are too many to be one working set.
    store: Option<Store<'a, T>>,
    /// K among the last working set, and whether that is all the active points.
    square: Square<'a, T>,
    square_is_whole: bool,
    /// The most points in a working set.
    pub room: usize,
    cache_bytes: usize,
    shrunk: Vec<Shrunk>,
}

/// Points that were shrunk together, and the coefficients that their outputs reflect.
struct Shrunk {
    points: Vec<usize>,
    /// The points whose coefficients can have changed since, and those coefficients then.
    others: Vec<usize>,
    coefficients: Vec<f64>,
}

impl Shrunk {
    /// The points whose coefficients have changed, and by how much.
    fn changes(&self, state: &State) -> (Vec<usize>, Vec<f64>) {
        let pairs = self.others.iter().zip(&self.coefficients);
        let (places, changes) = nonzero(pairs.map(|(&point, then)| state.coefficients[point] - then));
        (gather(&self.others, &places), changes)
    }
}

impl<'a, T: Real> ActiveSet<'a, T> {
    /// All points, with their outputs brought up to date.
    pub(super) fn new(state: &mut State<'a>, cache_bytes: usize) -> Result<Self> {
        let all = state.all();
        let (square, shrunk) = (Square::new(state.problem.source), Vec::new());
        let mut active = Self {
            points: all.clone(),
            store: None,
            square,
            square_is_whole: false,
            room: WHOLE.min(Square::<T>::most_points(state.runtime)),
            cache_bytes,
            shrunk,
        };
        active.update_outputs(state, &all)?;
        Ok(active)
    }

    pub(super) fn is_shrunk(&self) -> bool {
        !self.shrunk.is_empty()
    }

    pub(super) fn is_one_working_set(&self) -> bool {
        self.points.len() <= self.room
    }

    /// K among `points`, which are all the active ones if those are one working set.
    pub(super) fn square(&mut self, state: &State, points: &[usize]) -> Result<&mut Square<'a, T>> {
        if !self.square_is_whole {
            self.square.reset(state.runtime, &state.source_index(points))?;
            self.square_is_whole = self.is_one_working_set();
        }
        Ok(&mut self.square)
    }

    fn store(&mut self, state: &State<'a>) -> Result<&mut Store<'a, T>> {
        Ok(match &mut self.store {
            Some(store) => store,
            empty => {
                let rows = state.source_index(&self.points);
                empty.insert(Store::new(state.runtime, state.problem.source, &rows, self.cache_bytes)?)
            }
        })
    }

    /// Adds the changes among `points` to the active outputs. Returns how many changed. If it is
    /// interrupted, the coefficients and the outputs still agree.
    pub(super) fn update_outputs(&mut self, state: &mut State<'a>, points: &[usize]) -> Result<usize> {
        let (changed, changes) = state.changes(points);
        if changed.is_empty() {
            return Ok(0);
        }
        let (before, mut outputs) = (gather(&state.outputs, &changed), gather(&state.outputs, &self.points));
        let centres = state.source_index(&changed);
        if self.is_one_working_set() {
            let active = self.points.clone();
            let places: Vec<usize> =
                changed.iter().map(|point| active.partition_point(|other| other < point)).collect();
            self.square(state, &active)?.add_product(state.runtime, &places, &changes, &mut outputs)?;
        } else if self.store.is_none() && changed.len() > WHOLE / 2 {
            // A start's coefficients are mostly on bounds for good, so their columns are not worth storing.
            let rows = state.source_index(&self.points);
            axpy(
                &mut outputs,
                1.0,
                &state.problem.source.product::<T>(state.runtime, &rows, &centres, &changes)?,
            );
        } else {
            let store = self.store(state)?;
            let point = |centre| state.problem.points.binary_search(&centre);
            store.make_room(changed.len(), |centre| {
                point(centre).is_ok_and(|point| state.has_free_variable(point))
            });
            store.add_product(state.runtime, &centres, &changes, &mut outputs)?;
        }
        self.points.iter().zip(outputs).for_each(|(&point, output)| state.outputs[point] = output);
        changed.iter().zip(before).for_each(|(&point, before)| state.commit(point, before));
        Ok(changed.len())
    }

    /// Sets aside the points that are in no violating pair, if there are enough of them.
    pub(super) fn shrink(&mut self, state: &State, extremes: &Extremes) -> Result<()> {
        let count = self.points.len();
        if count < FEWEST_TO_SHRINK {
            return Ok(());
        }
        let involved = |&place: &usize| state.involvement(self.points[place], extremes) >= 0.0;
        let settled =
            spread_sample(count, FEWEST_TO_SHRINK, 0).iter().filter(|place| !involved(place)).count();
        if (settled as f64) < SHRINK_SHARE * FEWEST_TO_SHRINK as f64 {
            return Ok(());
        }
        let (kept, settled): (Vec<usize>, Vec<usize>) = (0..count).partition(involved);
        let (points, others) = (gather(&self.points, &settled), gather(&self.points, &kept));
        if self.square_is_whole {
            self.square.narrow(state.runtime, &kept)?;
        } else if kept.len() <= self.room {
            self.store = None;
        } else if let Some(store) = &mut self.store {
            let centres = state.source_index(&others);
            store.narrow(state.runtime, &kept, |centre| centres.binary_search(&centre).is_ok())?;
        }
        self.points.clone_from(&others);
        self.shrunk.push(Shrunk { points, coefficients: gather(&state.coefficients, &others), others });
        Ok(())
    }

    pub(super) fn unshrinking_nanoseconds(&self, state: &State) -> f64 {
        let entries =
            |shrunk: &Shrunk| (shrunk.changes(state).0.len() + PACKING_ENTRIES) * shrunk.points.len();
        self.shrunk.iter().map(entries).sum::<usize>() as f64 * state.problem.source.nanoseconds::<T>()
    }

    /// Makes every point active, with its output up to date.
    pub(super) fn unshrink(&mut self, state: &mut State) -> Result<()> {
        if self.is_shrunk() {
            (self.points, self.store, self.square_is_whole) = (state.all(), None, false);
        }
        for shrunk in std::mem::take(&mut self.shrunk) {
            let (changed, changes) = shrunk.changes(state);
            let (rows, centres) = (state.source_index(&shrunk.points), state.source_index(&changed));
            let sums = state.problem.source.product::<T>(state.runtime, &rows, &centres, &changes)?;
            shrunk.points.iter().zip(sums).for_each(|(&point, sum)| state.outputs[point] += sum);
        }
        state.quadratic = dot(&state.coefficients, &state.outputs);
        Ok(())
    }
}
