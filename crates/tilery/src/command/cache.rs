//! `tilery cache`.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use clap::{Args, Subcommand};
use indicatif::{HumanBytes, HumanDuration};

use super::{Result, say, wrong};

#[derive(Args)]
pub struct Cache {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Clone, Copy, Subcommand)]
enum Action {
    /// Show each kernel's size and age (the default)
    List,
    /// Delete them all, and the tuned schedules. Kernels are compiled again when they are needed
    Clear,
}

impl Cache {
    pub fn execute(self) -> Result<()> {
        let Some(directory) = tilery_runtime::Cache::from_env().directory() else {
            return wrong(
                "the cache cannot be used. Set TILERY_CACHE_DIR to a directory that only you can write",
            );
        };
        let failed = |error: io::Error| {
            crate::Error::Usage(format!("cannot use {}: {error}", directory.display()))
        };
        let (entries, mut text) = (entries(&directory).map_err(failed)?, String::new());
        let is_clearing = matches!(self.action, Some(Action::Clear));
        for (path, found) in &entries {
            if is_clearing {
                // Another process may be clearing too.
                fs::remove_file(path)
                    .or_else(|error| if path.exists() { Err(failed(error)) } else { Ok(()) })?;
            } else {
                let (name, size) = (
                    path.file_name().unwrap_or_default().display(),
                    HumanBytes(found.len()).to_string(),
                );
                let age =
                    found.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default();
                text += &format!("{name}  {size:>10}  {} ago\n", HumanDuration(age));
            }
        }
        let kernels =
            entries.iter().filter(|(path, _)| path.extension().is_some_and(|x| x == "so")).count();
        let size = HumanBytes(entries.iter().map(|(_, found)| found.len()).sum());
        let (verb, plural) =
            (if is_clearing { "removed " } else { "" }, if kernels == 1 { "" } else { "s" });
        say(&format!("{text}{verb}{kernels} kernel{plural}, {size}, in {}\n", directory.display()))
    }
}

/// The kernels, tuned schedules and compiler logs, oldest first. They are named by their keys.
fn entries(directory: &Path) -> io::Result<Vec<(PathBuf, Metadata)>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        let key = path.file_stem().unwrap_or_default().as_encoded_bytes();
        if key.len() == 64 && key.iter().all(u8::is_ascii_hexdigit) {
            entries.extend(fs::symlink_metadata(&path).ok().map(|found| (path, found)));
        }
    }
    entries.sort_by_key(|(_, found)| found.modified().unwrap_or(SystemTime::UNIX_EPOCH));
    Ok(entries)
}
