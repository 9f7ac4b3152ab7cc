//! What a solve may use (threads, memory, time) and how it talks to its caller.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use super::Progress;
use super::error::{Error, Result, require};
use super::memory::{allocator_has, container_has, container_limit};
use super::workers::Workers;

/// How often `cancel` is asked. From Python each call takes the interpreter lock.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// Smaller requests are not worth a system call.
const SMALL_REQUEST: usize = 1 << 20;

type Listener = Arc<dyn Fn(&Progress) + Send + Sync>;

/// Resources and hooks for a fit or a prediction. The thread count never changes a result.
#[derive(Clone)]
pub struct Context {
    /// Threads to use. `None` is [`default_threads`](crate::default_threads).
    pub threads: Option<usize>,
    /// The most bytes that one stage of the work may hold, beside the input. 4 GiB by default,
    /// and never more than half of a container's memory.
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
    pub(crate) workers: Arc<Workers>,
    cancellation: Arc<Cancellation>,
    started: Instant,
    /// The time after which [`Self::check`] fails too.
    deadline: Option<Duration>,
}

/// What is known of the caller's wish to stop.
struct Cancellation {
    caller: ThreadId,
    polled: Mutex<Instant>,
    cancelled: AtomicBool,
}

impl Runtime {
    pub(crate) fn start(context: &Context) -> Result<Self> {
        require(context.threads != Some(0), "threads", "at least 1", 0)?;
        let (caller, started) = (thread::current().id(), Instant::now());
        let cancellation = Cancellation { caller, polled: Mutex::new(started), cancelled: false.into() };
        Ok(Self {
            context: context.clone(),
            workers: Arc::new(Workers::new(context.threads)),
            cancellation: Arc::new(cancellation),
            started,
            deadline: None,
        })
    }

    /// Fails once the caller has cancelled or, inside [`Self::in_time`], the time is up.
    pub(crate) fn check(&self) -> Result<()> {
        let Cancellation { caller, polled, cancelled } = &*self.cancellation;
        if let Some(cancel) = &self.context.cancel
            && !cancelled.load(Relaxed)
            && thread::current().id() == *caller
            && let Ok(mut polled) = polled.lock()
            && polled.elapsed() > POLL_INTERVAL
        {
            cancelled.store(cancel(), Relaxed);
            *polled = Instant::now();
        }
        let stop = cancelled.load(Relaxed)
            || self.deadline.is_some_and(|deadline| self.started.elapsed() > deadline);
        if stop { Err(Error::Interrupted) } else { Ok(()) }
    }

    pub(crate) fn has_time_limit(&self) -> bool {
        self.context.time_limit.is_some()
    }

    pub(crate) fn out_of_time(&self) -> bool {
        self.context.time_limit.is_some_and(|limit| self.started.elapsed() > limit)
    }

    /// A runtime whose [`Self::check`] also fails once the time limit is `grace` behind, if there is
    /// a limit. Every kernel product, factorisation and parallel loop on it then stops within
    /// milliseconds, and leaves its output half written.
    pub(crate) fn abandoning(&self, grace: Duration) -> Option<Self> {
        self.context.time_limit.map(|limit| Self {
            context: self.context.clone(),
            workers: self.workers.clone(),
            cancellation: self.cancellation.clone(),
            started: self.started,
            deadline: Some(limit.saturating_add(grace).min(self.deadline.unwrap_or(Duration::MAX))),
        })
    }

    /// Runs `work` on [`Self::abandoning`]. `None` if it was abandoned.
    pub(crate) fn in_time<T>(
        &self,
        grace: Duration,
        work: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<Option<T>> {
        match work(self.abandoning(grace).as_ref().unwrap_or(self)) {
            Err(Error::Interrupted) => self.check().map(|()| None),
            ended => ended.map(Some),
        }
    }

    /// Runs every task, in parallel if `nanoseconds` (a rough serial time) makes that worthwhile.
    pub(crate) fn each<I: Send>(
        &self,
        tasks: impl IntoIterator<Item = I>,
        nanoseconds: f64,
        work: impl Fn(I) -> Result<()> + Sync,
    ) -> Result<()> {
        self.workers.each(tasks, nanoseconds, &|| self.check(), work)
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
        self.context.memory_limit.min(container_limit().unwrap_or(usize::MAX))
    }

    /// Whether `rows × columns` values of `T` fit the limit. Optional work is decided by this, and
    /// never by a failed [`Self::reserve`], so that no result depends on the memory that is free.
    pub(crate) fn fits<T>(&self, rows: usize, columns: usize) -> bool {
        rows.saturating_mul(columns).saturating_mul(size_of::<T>()) <= self.memory_limit()
    }

    /// Fails unless `rows × columns` values of `T` fit the limit and the system has room for them.
    pub(crate) fn reserve<T>(&self, what: &'static str, rows: usize, columns: usize) -> Result<()> {
        let bytes = rows.saturating_mul(columns).saturating_mul(size_of::<T>());
        let reason = if !self.fits::<T>(rows, columns) {
            let own = self.memory_limit() == self.context.memory_limit;
            let bound = if own { "memory_limit" } else { "half of the container's memory" };
            format!("more than {bound} ({} MB)", self.memory_limit() >> 20)
        } else if bytes > SMALL_REQUEST && !(allocator_has(bytes) && container_has(bytes)) {
            "more than the system will give".into()
        } else {
            return Ok(());
        };
        Err(Error::Memory { what, bytes, reason })
    }
}
