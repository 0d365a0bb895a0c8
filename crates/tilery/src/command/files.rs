//! Output files. Their places are checked before the work, and they appear only when all are whole.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{self, Path, PathBuf};

use tempfile::NamedTempFile;

use super::{Result, say, stopping, wrong};
use crate::Error;

/// A file's path, and what writes its contents.
pub type Output<'a> = (PathBuf, Box<dyn 'a + FnOnce(&mut dyn Write) -> io::Result<()>>);

fn cannot_write(path: &Path, error: io::Error) -> Error {
    Error::Usage(format!("cannot write {}: {error}", path.display()))
}

pub fn is_same(a: &Path, b: &Path) -> bool {
    let identity = |path: &Path| fs::metadata(path).ok().map(|found| (found.dev(), found.ino()));
    identity(a).is_some_and(|found| Some(found) == identity(b))
}

/// Refuses outputs that cannot be written, or that would replace each other or one of `inputs`.
/// `advice` says how to avoid the last.
pub fn check(outputs: &[PathBuf], inputs: &[PathBuf], advice: &str) -> Result<()> {
    for (at, path) in outputs.iter().enumerate() {
        let (shown, place) = (path.display(), resolve(path));
        if outputs[..at].iter().any(|earlier| resolve(earlier) == place) {
            return wrong(format!("two outputs would both go to {shown}"));
        }
        if inputs.iter().any(|input| is_same(input, path)) {
            return wrong(format!("the output {shown} would replace an input. {advice}"));
        }
        match fs::metadata(&place) {
            Ok(found) if found.is_dir() => {
                return wrong(format!("cannot write {shown}: it is a directory"));
            }
            Ok(found) if !found.is_file() => continue,
            Ok(found) if found.permissions().readonly() => {
                return wrong(format!("cannot write {shown}: it is read-only"));
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                return Err(cannot_write(path, error));
            }
            _ => {}
        }
        let directory = place.ancestors().skip(1).find(|above| above.exists());
        tempfile::tempfile_in(directory.unwrap_or(&place))
            .map_err(|error| cannot_write(path, error))?;
    }
    Ok(())
}

/// Where a path leads, so that a link is written through and not replaced.
fn resolve(path: &Path) -> PathBuf {
    fs::canonicalize(path).or_else(|_| path::absolute(path)).unwrap_or_else(|_| path.to_owned())
}

pub fn write(outputs: Vec<Output>) -> Result<()> {
    let is_stream = |(path, _): &Output| fs::metadata(path).is_ok_and(|found| !found.is_file());
    let (streams, files): (Vec<_>, Vec<_>) = outputs.into_iter().partition(is_stream);
    for (path, contents) in streams {
        match File::create(&path).and_then(|file| fill(&file, contents)) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                return Err(cannot_write(&path, error));
            }
            _ => {}
        }
    }
    let _writing = stopping::writing();
    let mut drafts = Vec::new();
    for (path, contents) in files {
        stopping::check()?;
        let draft = draft(&resolve(&path), contents).map_err(|error| cannot_write(&path, error))?;
        drafts.push((path, draft));
    }
    stopping::check()?;
    for (path, draft) in drafts {
        draft.persist(resolve(&path)).map_err(|failure| cannot_write(&path, failure.error))?;
    }
    Ok(())
}

/// To standard output if there is no path, or it is `-`.
pub fn write_text(path: Option<PathBuf>, text: &(impl AsRef<[u8]> + ?Sized)) -> Result<()> {
    match path.filter(|path| path.as_os_str() != "-") {
        Some(path) => write(vec![(path, Box::new(|file| file.write_all(text.as_ref())))]),
        None => say(text),
    }
}

fn draft(
    place: &Path,
    contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<NamedTempFile> {
    let directory = place.parent().unwrap_or(place);
    fs::create_dir_all(directory)?;
    let permissions =
        fs::metadata(place).map_or(Permissions::from_mode(0o666), |x| x.permissions());
    let draft = tempfile::Builder::new()
        .prefix(".tilery-")
        .permissions(permissions)
        .tempfile_in(directory)?;
    fill(draft.as_file(), contents)?;
    draft.as_file().sync_data()?;
    Ok(draft)
}

fn fill(file: &File, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut writer = BufWriter::new(Stoppable(file));
    contents(&mut writer)?;
    writer.flush()
}

/// Writes in pieces, and fails after Ctrl-C.
struct Stoppable<'a>(&'a File);

impl Write for Stoppable<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        stopping::check().map_err(io::Error::other)?;
        self.0.write(&bytes[..bytes.len().min(16 << 20)])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
