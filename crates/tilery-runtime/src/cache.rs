//! Compiled kernels on disk.
//!
//! An entry is a shared library followed by a checksum of it and its key, which the loader
//! ignores. Entries appear by `rename` and are never edited, so processes need no locks: two that
//! race build the same library, and either copy will do.

use std::fs::{self, DirBuilder};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;

use blake3::Hash;
use etcetera::BaseStrategy;

use crate::settings;

/// A directory of compiled kernels. One that cannot be used behaves as if it were always empty.
#[derive(Clone, Debug)]
pub struct Cache {
    root: Option<PathBuf>,
}

/// A place in the cache for a short text, which may be lost at any time.
#[derive(Clone, Debug)]
pub struct Note {
    cache: Cache,
    key: Hash,
}

impl Note {
    /// The text, if it is there and intact.
    pub fn read(&self) -> Option<String> {
        let entry = fs::read_to_string(self.cache.directory()?.join(self.name())).ok()?;
        let (stored, text) = entry.split_once('\n')?;
        (*checksum(self.key, text.as_bytes()).to_hex() == *stored).then(|| text.to_owned())
    }

    /// Replaces the text as a whole, and says whether it could.
    pub fn write(&self, text: &str) -> bool {
        let entry = format!("{}\n{text}", checksum(self.key, text.as_bytes()));
        self.cache.publish(&self.name(), entry.as_bytes()).is_some()
    }

    fn name(&self) -> String {
        format!("{}.note", self.key)
    }
}

impl Cache {
    /// `TILERY_CACHE_DIR`, or else `tilery` in the user's cache directory.
    pub fn from_env() -> Self {
        let usual = || Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("tilery"));
        Self { root: settings::raw("TILERY_CACHE_DIR").map(PathBuf::from).or_else(usual) }
    }

    pub fn at(root: impl Into<PathBuf>) -> Self {
        Self { root: Some(root.into()) }
    }

    pub fn note(&self, topic: &str) -> Note {
        Note { cache: self.clone(), key: blake3::hash(topic.as_bytes()) }
    }

    /// The path of the entry for `key`, if it is there and intact.
    pub(crate) fn find(&self, key: Hash) -> Option<PathBuf> {
        let path = self.directory()?.join(format!("{key}.so"));
        let entry = fs::read(&path).ok()?;
        let (library, stored) = entry.split_last_chunk()?;
        (checksum(key, library) == *stored).then_some(path)
    }

    pub(crate) fn store(&self, key: Hash, library: &[u8]) -> Option<PathBuf> {
        self.publish(&format!("{key}.so"), &[library, checksum(key, library).as_bytes()].concat())
    }

    pub(crate) fn store_log(&self, key: Hash, text: &str) -> Option<PathBuf> {
        self.publish(&format!("{key}.log"), text.as_bytes())
    }

    fn publish(&self, name: &str, content: &[u8]) -> Option<PathBuf> {
        let directory = self.directory()?;
        let mut draft = tempfile::NamedTempFile::new_in(&directory).ok()?;
        draft.write_all(content).ok()?;
        let path = directory.join(name);
        draft.persist(&path).ok().map(|_| path)
    }

    /// This user's part of the cache. Its files get run, so nobody else may be able to write them.
    pub fn directory(&self) -> Option<PathBuf> {
        // SAFETY: `geteuid` has no preconditions.
        let user = unsafe { libc::geteuid() };
        let path = std::path::absolute(self.root.as_ref()?.join(format!("kernels-{user}"))).ok()?;
        DirBuilder::new().recursive(true).mode(0o700).create(&path).ok()?;
        let found = fs::symlink_metadata(&path).ok()?;
        (found.is_dir() && found.uid() == user && found.mode() & 0o022 == 0).then_some(path)
    }
}

fn checksum(key: Hash, library: &[u8]) -> Hash {
    blake3::keyed_hash(key.as_bytes(), library)
}
