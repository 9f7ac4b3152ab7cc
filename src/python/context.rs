//! Python's side of a solve: resources, Ctrl-C, progress and exceptions.

use std::io::ErrorKind;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use pyo3::create_exception;
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyOSError, PyValueError};
use pyo3::prelude::*;

use crate::runtime::error::{require, require_positive};
use crate::{Context, Error, Progress, default_threads};

/// The error numbers for a path that the crate itself refuses. Every platform has these values.
const EISDIR: i32 = 21;
const EINVAL: i32 = 22;

create_exception!(
    leansvm,
    NotSeparableError,
    PyValueError,
    "A hard margin was asked for, and two classes' hulls meet."
);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match error {
            Error::NotSeparable { .. } => NotSeparableError::new_err(message),
            Error::Memory { .. } => PyMemoryError::new_err(message),
            Error::Interrupted => PyKeyboardInterrupt::new_err(()),
            // With these arguments, Python chooses the subclass and keeps `errno` and `filename`.
            Error::File { path, source } => {
                let (reason, number) = (source.to_string(), source.raw_os_error());
                let reason = reason.split(" (os error").next().unwrap_or_default().to_owned();
                let refusal = if source.kind() == ErrorKind::IsADirectory { EISDIR } else { EINVAL };
                PyOSError::new_err((number.unwrap_or(refusal), reason, path.into_os_string()))
            }
            Error::Io(error) => error.into(),
            Error::Callback(cause) => {
                cause.downcast::<PyErr>().map_or_else(|_| PyValueError::new_err(message), |raised| *raised)
            }
            _ => PyValueError::new_err(message),
        }
    }
}

/// `n_jobs` as joblib reads it, except that `None` is every core.
pub(super) fn threads(n_jobs: Option<isize>) -> PyResult<usize> {
    let n_jobs = n_jobs.unwrap_or(-1);
    require(n_jobs != 0, "n_jobs", "None or a whole number other than 0", n_jobs)?;
    Ok(if n_jobs > 0 {
        n_jobs.unsigned_abs()
    } else {
        (default_threads() + 1).saturating_sub(n_jobs.unsigned_abs()).max(1)
    })
}

/// `(n_jobs, memory_limit in MB, time_limit in seconds, progress function, cancel function)`
#[derive(FromPyObject)]
pub(super) struct Resources(Option<isize>, Option<f64>, Option<f64>, Option<Py<PyAny>>, Option<Py<PyAny>>);

/// A context whose hooks call Python, and the first exception that one of them met.
pub(super) struct Session {
    pub context: Context,
    raised: Arc<Mutex<Option<PyErr>>>,
}

impl Resources {
    pub(super) fn start(self) -> PyResult<Session> {
        let Self(n_jobs, memory_limit, time_limit, progress, cancel) = self;
        let mut context = Context { threads: Some(threads(n_jobs)?), ..Context::default() };
        if let Some(megabytes) = memory_limit {
            require_positive("memory_limit", megabytes)?;
            context.memory_limit = (megabytes * 1024.0 * 1024.0) as usize;
        }
        if let Some(seconds) = time_limit {
            require_positive("time_limit", seconds)?;
            context.time_limit = Duration::try_from_secs_f64(seconds).ok();
        }
        let raised = Arc::new(Mutex::new(None));
        let keep = {
            let raised = Arc::clone(&raised);
            move |outcome: PyResult<()>| {
                let mut raised = raised.lock().unwrap_or_else(PoisonError::into_inner);
                *raised = raised.take().or(outcome.err());
                raised.is_some()
            }
        };
        if let Some(function) = progress {
            let keep = keep.clone();
            context.progress = Some(Arc::new(move |line: &Progress| {
                let line = serde_json::json!(line).to_string();
                keep(Python::attach(|py| function.call1(py, (line,)).map(drop)));
            }));
        }
        let poll = move |py: Python| match &cancel {
            Some(function) if function.call0(py)?.is_truthy(py)? => Err(Error::Interrupted.into()),
            _ => py.check_signals(),
        };
        context.cancel = Some(Arc::new(move || keep(Python::attach(&poll))));
        Ok(Session { context, raised })
    }
}

impl Session {
    /// Runs `work` without the interpreter lock.
    pub(super) fn run<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce() -> crate::Result<T> + Send,
    ) -> PyResult<T> {
        let outcome = py.detach(work);
        match self.raised.lock().unwrap_or_else(PoisonError::into_inner).take() {
            Some(raised) => Err(raised),
            None => Ok(outcome?),
        }
    }
}
