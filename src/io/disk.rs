//! Reading and replacing whole files.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::runtime::error::{Error, Result};

/// As many symbolic links as Linux follows.
const MOST_LINKS: usize = 40;

fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    |source| Error::File { path: path.into(), source }
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(at(path))
}

/// Replaces the regular file at `path` in one step, or not at all. Through a symbolic link, it is the
/// link's target that is written.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let old = match fs::metadata(path) {
            Ok(old) if !old.is_file() => {
                let kind =
                    if old.is_dir() { io::ErrorKind::IsADirectory } else { io::ErrorKind::InvalidInput };
                return Err(io::Error::new(kind, "it is not a regular file, so it is not replaced"));
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            found => found.ok(),
        };
        let target = target(path);
        let folder =
            target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
        old.map_or(Ok(()), |old| file.as_file().set_permissions(old.permissions()))?;
        file.as_file().write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(&target).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(at(path))
}

/// Where the links at `path` lead, which need not exist.
fn target(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.into()), follow).take(MOST_LINKS + 1).last().unwrap_or_default()
}
