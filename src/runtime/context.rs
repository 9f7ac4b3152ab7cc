//! What a solve may use (threads, memory, time) and how it talks to its caller.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use crate::runtime::Progress;
use crate::runtime::Workers;
use crate::runtime::error::{Error, Result, require};

/// How often `cancel` is asked. From Python each call takes the interpreter lock.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// Left free beside a checked allocation, for vectors and the matrix product's own buffers.
const HEADROOM: usize = 96 << 20;
/// Smaller requests are not worth a system call.
const SMALL_REQUEST: usize = 1 << 20;

type Listener = Arc<dyn Fn(&Progress) + Send + Sync>;

/// Resources and hooks for a fit or a prediction. The thread count never changes a result.
#[derive(Clone)]
pub struct Context {
    /// Threads to use. `None` is every available core, capped by `OMP_NUM_THREADS`.
    pub threads: Option<usize>,
    /// The most bytes that one stage of the work may hold, beside the input. 4 GiB by default.
    pub memory_limit: usize,
    /// A fit that runs longer stops with [`Status::TimeLimit`](crate::Status::TimeLimit).
    pub time_limit: Option<Duration>,
    /// Asked on the calling thread about 20 times a second. True ends the call with
    /// [`Error::Interrupted`].
    pub cancel: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
    /// Told of the solver's progress, from any thread.
    pub progress: Option<Listener>,
}

impl Default for Context {
    fn default() -> Self {
        Self { threads: None, memory_limit: 4 << 30, time_limit: None, cancel: None, progress: None }
    }
}

/// A context whose clock has started.
pub(crate) struct Runtime {
    context: Context,
    pub(crate) workers: Workers,
    caller: ThreadId,
    started: Instant,
    polled: Mutex<Instant>,
    interrupted: AtomicBool,
}

impl Runtime {
    pub(crate) fn start(context: &Context) -> Result<Self> {
        require(context.threads != Some(0), "threads", "at least 1", 0)?;
        let started = Instant::now();
        Ok(Self {
            context: context.clone(),
            workers: Workers::new(context.threads),
            caller: thread::current().id(),
            started,
            polled: Mutex::new(started),
            interrupted: AtomicBool::new(false),
        })
    }

    /// Fails once the caller has cancelled.
    pub(crate) fn check(&self) -> Result<()> {
        if let Some(cancel) = &self.context.cancel
            && !self.interrupted.load(Relaxed)
            && thread::current().id() == self.caller
            && let Ok(mut polled) = self.polled.lock()
            && polled.elapsed() > POLL_INTERVAL
        {
            self.interrupted.store(cancel(), Relaxed);
            *polled = Instant::now();
        }
        if self.interrupted.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    pub(crate) fn out_of_time(&self) -> bool {
        self.context.time_limit.is_some_and(|limit| self.started.elapsed() > limit)
    }

    /// Tells the listener, and adds the line to a solver's own log.
    pub(crate) fn report(&self, history: &mut Vec<Progress>, mut progress: Progress) {
        // The model file is JSON, which has no infinity or NaN.
        progress.gap = progress.gap.min(f64::MAX);
        if let Some(listener) = &self.context.progress {
            listener(&progress);
        }
        history.push(progress);
    }

    pub(crate) fn memory_limit(&self) -> usize {
        self.context.memory_limit
    }

    /// Fails unless `rows × columns` values of `T` fit the limit and the system has room for them.
    pub(crate) fn reserve<T>(&self, what: &'static str, rows: usize, columns: usize) -> Result<()> {
        let bytes = rows.saturating_mul(columns).saturating_mul(size_of::<T>());
        let reason = if bytes > self.memory_limit() {
            format!("more than memory_limit ({} MB)", self.memory_limit() >> 20)
        } else if bytes > SMALL_REQUEST && !system_has(bytes) {
            "more than the system will give".into()
        } else {
            return Ok(());
        };
        Err(Error::Memory { what, bytes, reason })
    }
}

/// Asks the allocator, without touching a page.
pub(crate) fn system_has(bytes: usize) -> bool {
    let mut probe = Vec::<u8>::new();
    let granted = probe.try_reserve_exact(bytes.saturating_add(HEADROOM)).is_ok();
    std::hint::black_box(&probe);
    granted
}
