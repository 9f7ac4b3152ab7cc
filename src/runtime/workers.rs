//! Parallel loops. Callers cut work into tasks by the problem's shape alone and each task writes
//! its own output, so results do not depend on the number of threads.
//!
//! The calling thread works too, which lets it see Ctrl-C. Its helpers come from a pool that
//! belongs to this process id, because the threads of an inherited pool do not survive `fork`.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};
use std::{mem, process, thread};

use rayon::{ThreadPool, ThreadPoolBuilder, Yield};

use super::error::{Error, Result};
use super::memory::allocator_has;

/// Handing work to a helper takes microseconds, so each one must have this much to do.
const NANOSECONDS_PER_THREAD: f64 = 20_000.0;
/// How long the caller spins for its helpers before it starts to sleep.
const SPIN: Duration = Duration::from_millis(2);
/// How long a helper stays awake for the next loop. A solver's loops come in quick succession.
const LINGER: Duration = Duration::from_micros(500);
/// Pauses between its looks for work, which together take a few microseconds.
const PAUSES: usize = 128;
/// The address space that a thread's stack and allocator arena take.
const THREAD_BYTES: usize = 128 << 20;

/// Pools that no call is using, with the process that owns their threads.
static IDLE: Mutex<Vec<(u32, ThreadPool)>> = Mutex::new(Vec::new());

/// Every core that the process may use, capped by the first number in `OMP_NUM_THREADS`, which joblib
/// and Dask set in their workers.
pub fn default_threads() -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    let cores = *CORES.get_or_init(|| thread::available_parallelism().map_or(1, usize::from));
    let cap =
        std::env::var("OMP_NUM_THREADS").ok().and_then(|list| list.split(',').next()?.trim().parse().ok());
    cap.unwrap_or(cores).clamp(1, cores)
}

/// The threads of one call.
pub(crate) struct Workers {
    pub(crate) size: usize,
    helpers: OnceLock<Option<ThreadPool>>,
    busy: AtomicBool,
}

impl Workers {
    pub(super) fn new(threads: Option<usize>) -> Self {
        let size = threads.unwrap_or_else(default_threads).min(1024);
        Self { size, helpers: OnceLock::new(), busy: AtomicBool::new(false) }
    }

    /// `None` if the system has no room for more threads.
    fn helpers(&self) -> Option<&ThreadPool> {
        let count = self.size - 1;
        let borrow = || {
            // Never wait for the lock: after `fork`, its holder may not exist.
            let mut idle = IDLE.try_lock().ok()?;
            idle.extract_if(.., |(owner, _)| *owner != process::id()).for_each(mem::forget);
            let found = idle.iter().position(|(_, pool)| pool.current_num_threads() == count)?;
            Some(idle.swap_remove(found).1)
        };
        let build = || {
            let builder = ThreadPoolBuilder::new().num_threads(count);
            allocator_has(count.min(8) * THREAD_BYTES).then(|| builder.build().ok())?
        };
        self.helpers.get_or_init(|| borrow().or_else(build)).as_ref()
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        if let (Some(Some(pool)), Ok(mut idle)) = (self.helpers.take(), IDLE.try_lock()) {
            idle.push((process::id(), pool));
        }
    }
}

impl Workers {
    /// The threads that a loop of this rough serial time would get.
    pub(crate) fn threads_for(&self, nanoseconds: f64) -> usize {
        let free = if self.busy.load(SeqCst) { 1 } else { self.size };
        free.min((nanoseconds / NANOSECONDS_PER_THREAD) as usize).max(1)
    }

    /// Runs every task, in parallel if `nanoseconds` (a rough serial time) makes that worthwhile.
    /// `check` is asked before each task and while waiting. A loop inside another runs serially.
    pub(super) fn each<I: Send>(
        &self,
        tasks: impl IntoIterator<Item = I>,
        nanoseconds: f64,
        check: &(dyn Fn() -> Result<()> + Sync),
        work: impl Fn(I) -> Result<()> + Sync,
    ) -> Result<()> {
        let step = |task| check().and_then(|()| work(task));
        let threads = self.threads_for(nanoseconds);
        if threads < 2 {
            return tasks.into_iter().try_for_each(step);
        }
        let tasks: Vec<I> = tasks.into_iter().collect();
        let threads = threads.min(tasks.len());
        let queue = Mutex::new(tasks.into_iter().enumerate());
        self.together(threads, check, &|| {
            let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
            while let Some((number, task)) = next() {
                if let Err(error) = step(task) {
                    while next().is_some() {}
                    return Err((number, error));
                }
            }
            Ok(())
        })
    }

    /// Runs `drain` on several threads, and returns the failure of the earliest task.
    fn together(
        &self,
        threads: usize,
        check: &dyn Fn() -> Result<()>,
        drain: &(dyn Fn() -> Outcome + Sync),
    ) -> Result<()> {
        let pool = (threads > 1).then(|| self.helpers()).flatten();
        let Some(pool) = pool.filter(|_| !self.busy.swap(true, SeqCst)) else {
            return drain().map_err(|(_, error)| error);
        };
        let failures = Mutex::new(Vec::new());
        let work = || {
            let failure = drain().err();
            failures.lock().unwrap_or_else(PoisonError::into_inner).extend(failure);
        };
        let running = AtomicUsize::new(threads - 1);
        pool.in_place_scope(|scope| {
            for _ in 1..threads {
                scope.spawn(|_| {
                    let _leaving = Leaving(&running);
                    work();
                    rayon::spawn(linger);
                });
            }
            work();
            let waiting = Instant::now();
            while running.load(SeqCst) > 0 {
                if waiting.elapsed() < SPIN {
                    thread::yield_now();
                } else {
                    // A cancellation is recorded here and seen by the helpers' own checks.
                    _ = check();
                    thread::sleep(SPIN / 8);
                }
            }
        });
        self.busy.store(false, SeqCst);
        let failures = failures.into_inner().unwrap_or_else(PoisonError::into_inner);
        match failures.into_iter().min_by_key(|(number, _)| *number) {
            Some((_, error)) => Err(error),
            None => Ok(()),
        }
    }
}

/// Keeps a helper from sleeping, until it has had its next job or has waited long enough.
fn linger() {
    let start = Instant::now();
    while rayon::yield_now() == Some(Yield::Idle) && start.elapsed() < LINGER {
        // Pausing leaves the core to the other thread that may share it.
        (0..PAUSES).for_each(|_| std::hint::spin_loop());
        thread::yield_now();
    }
}

type Outcome = std::result::Result<(), (usize, Error)>;

/// Counts a helper out even if a caller's kernel function panics in it.
struct Leaving<'a>(&'a AtomicUsize);

impl Drop for Leaving<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}
