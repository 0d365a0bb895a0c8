//! Running the compiler's preprocessor on a user's file.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use super::Compiler;
use crate::Error;

impl Compiler {
    /// The output keeps the `#define` lines. Messages are in English, on one line each.
    pub fn preprocess(&self, file: &Path, flags: &[OsString]) -> Result<Output, Error> {
        let mut command = Command::new(&self.program);
        // A name that starts with a dash would be taken for a flag.
        let is_dashed = file.as_os_str().as_encoded_bytes().starts_with(b"-");
        let file = if is_dashed { Path::new(".").join(file) } else { file.to_owned() };
        command.args(&self.arguments).args(flags).args(["-E", "-dD", "-w", "-x", "c"]).arg(file);
        let output = command.env("LC_ALL", "C").stdin(Stdio::null()).output();
        output.map_err(|source| Error::CompilerNotStarted { program: self.program.clone(), source })
    }
}
