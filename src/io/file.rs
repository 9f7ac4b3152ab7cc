//! Saving and loading: format 2, and the way to the migration from format 1.

use std::borrow::Cow;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::archive::Archive;
use super::{damaged, disk, format1};
use crate::fit::{Estimator, Model, Report};
use crate::predictor::Predictor;
use crate::runtime::error::{Error, Result, invalid};

/// The newest format that this release reads, and the one that it writes.
const VERSION: u64 = 2;

#[derive(Serialize, Deserialize)]
struct Contents<'a> {
    version: u64,
    predictor: Cow<'a, Predictor>,
    estimator: Estimator,
    report: Cow<'a, Report>,
    notes: serde_json::Map<String, serde_json::Value>,
}

impl Model {
    /// Writes the model, in proportion to its size: the report goes without its arrays that have an
    /// entry for each training row, and with only the ends of its history.
    ///
    /// The file at `path` is replaced in one step, or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        disk::replace(path.as_ref(), &self.to_bytes()?)
    }

    /// As [`Self::save`], with the whole report, by which anyone can check the optimum.
    pub fn save_with_certificate(&self, path: impl AsRef<Path>) -> Result<()> {
        self.require_self_contained()?;
        disk::replace(path.as_ref(), &self.to_whole_bytes()?)
    }

    /// Reads a model that Rust, Python or the command line saved.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_bytes(&disk::read(path.as_ref())?)
    }

    /// The contents of the file that [`Self::save`] writes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.require_self_contained()?;
        self.bytes(Cow::Owned(self.report.summary()))
    }

    /// All that the model holds, even if it needs the caller's functions to predict.
    pub(crate) fn to_whole_bytes(&self) -> Result<Vec<u8>> {
        self.bytes(Cow::Borrowed(&self.report))
    }

    fn bytes(&self, report: Cow<Report>) -> Result<Vec<u8>> {
        let (estimator, notes) = (self.estimator.clone(), self.notes.clone());
        let predictor = Cow::Borrowed(&self.predictor);
        Archive::of(&Contents { version: VERSION, predictor, estimator, report, notes })?.into_bytes()
    }

    /// Reads the contents of a model's file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Ok(Self::from_archive(Archive::from_bytes(bytes)?)?.0)
    }

    /// As [`Self::load`], with the file's format.
    #[cfg(feature = "python")]
    pub(crate) fn load_versioned(path: &Path) -> Result<(Self, u64)> {
        Self::from_archive(Archive::from_bytes(&disk::read(path)?)?)
    }

    /// The checked model, and the format that it was in.
    pub(crate) fn from_archive(mut archive: Archive) -> Result<(Self, u64)> {
        let version = version(&archive.header)?;
        let model = match version {
            1 => format1::migrate(archive)?,
            VERSION => {
                archive.verify()?;
                let Contents { predictor, estimator, report, notes, .. } = archive.into_value()?;
                Self { predictor: predictor.into_owned(), estimator, report: report.into_owned(), notes }
            }
            0 => return Err(damaged("it has the unknown format 0")),
            _ => {
                let reads = format!("this release reads up to {VERSION}: upgrade leansvm");
                return Err(damaged(format!("it has the newer format {version}, and {reads}")));
            }
        };
        match model.predictor.check().and_then(|()| model.report.check(&model.predictor)) {
            Err(error @ Error::Invalid { .. }) => Err(damaged(error)),
            checked => checked.map(|()| (model, version)),
        }
    }
}

impl Predictor {
    /// Reads the predictor of a saved model.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Model::load(path).map(Model::into_predictor)
    }

    pub(super) fn require_self_contained(&self) -> Result<()> {
        if self.needs_given_functions() {
            let problem = "has a basis or tube that is the caller's own function, which a file cannot hold";
            return Err(invalid("model", problem));
        }
        Ok(())
    }
}

fn version(header: &str) -> Result<u64> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    let header = serde_json::from_str::<Versioned>(header);
    Ok(header.map_err(|error| damaged(format!("its header is damaged: {error}")))?.version)
}
