//! The `tilery` program, run as a user runs it. `tests/test_command.py` checks it against NumPy.

use std::fs;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

const KERNELS: &str = "
import numpy as np

def shift(u, k, steps=1):
    for _ in range(steps):
        u[1:] = u[:-1] + k
    return len(u) * steps

def endless(u):
    print('started', flush=True)
    for _ in range(10**11):
        u += 1
";

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::Builder::new().prefix("été 1 ").tempdir().unwrap());
        folder.write("k.py", KERNELS);
        folder.succeeds("run k.py:shift u=np.array([0,1,2,3.]) k=0 -o .");
        fs::remove_file(folder.0.path().join("result0.npy")).unwrap();
        folder
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn doubles(&self, name: &str) -> Vec<f64> {
        npyz::NpyFile::new(&self.read(name)[..]).unwrap().into_vec().unwrap()
    }

    fn count(&self) -> usize {
        fs::read_dir(&self.0).unwrap().count()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tilery"));
        command
            .args(line.split(' '))
            .current_dir(&self.0)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    #[track_caller]
    fn succeeds(&self, line: &str) -> String {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    #[track_caller]
    fn fails(&self, line: &str, phrase: &str) {
        let (files, output) = (self.count(), self.command(line).output().unwrap());
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            matches!(output.status.code(), Some(1 | 2)) && message.contains(phrase),
            "{message}"
        );
        assert_eq!(self.count(), files, "{line} left something behind");
    }
}

#[test]
fn it_writes_changed_arguments_and_results() {
    let folder = Folder::new();
    assert_eq!(folder.succeeds("run k.py:shift steps=2 k=1/2 u=@u.npy -o a/b"), "result0 = 8\n");
    assert_eq!(folder.doubles("a/b/u.npy"), [0.0, 0.5, 1.0, 1.0]);
    assert_eq!(folder.doubles("u.npy"), [0.0, 0.0, 1.0, 2.0]);
    folder.succeeds("run k.py:shift k=1/2 u=@u.npy -o . --frames 2 --force --threads 1");
    assert_eq!(folder.read("u.npy"), folder.read("a/b/u.npy"));
    let mut idle = folder.command("run k.py:shift u=@~/u.npy k=1 steps=0 -o a/b");
    let said = idle.env("HOME", folder.0.path()).output().unwrap().stderr;
    assert!(String::from_utf8(said).unwrap().contains("left a/b/u.npy as it was"));
}

#[test]
fn source_is_read_as_editors_save_it() {
    let folder = Folder::new();
    let text = KERNELS.replace("    ", "\t").replace("k", "größe").replace('\n', "\r\n");
    folder.write("k.py", format!("\u{feff}N = 3{text}"));
    assert_eq!(folder.succeeds("run k.py:shift u=@u.npy größe=1 steps=N -o out"), "result0 = 12\n");
    folder.write("k.py", b"# \xe9\n");
    folder.fails("run k.py:shift", "UTF-8");
}

#[test]
fn wrong_arguments_are_named() {
    let folder = Folder::new();
    folder.fails("run k.py", "The file defines shift, endless");
    folder.fails("run k.py:shfit", "It defines shift, endless");
    folder.fails("run none.py:f", "cannot read none.py");
    folder.fails("run k.py:shift u=@u.npy", "no value is given for `k`");
    folder.fails("run k.py:shift u=@u.npy k=1 step=1", "no parameter `step`");
    folder.fails("run k.py:shift u=@u.npy k=1 k=2", "given twice");
    folder.fails("run k.py:shift u=u.npy k=1", "write u=@u.npy");
    folder.fails("run k.py:shift u=@u.npy k=one", "name 'one' is not defined");
    folder.fails("run k.py:shift u=@u.npy k=1 steps=0.5 -o out", "TypeError");
    folder.fails("run k.py:shift u=@u.npy k=np.ones(9) -o out", "k.py:6");
    folder.fails("emit k.py:shift u=f64[:;:] k=f64", "is not a type");
    folder.fails("emit k.py:shift u=f16[:] k=f64", "no type `f16`");
}

#[test]
fn wrong_files_are_named() {
    let folder = Folder::new();
    let whole = folder.read("u.npy");
    let huge = String::from_utf8_lossy(&whole[10..128])
        .replace("(4, ), }          ", "(99999999999, ), }");
    for (contents, phrase) in [
        (&whole[..whole.len() - 1], "takes 32 bytes, but it has 31"),
        (&[&whole[..10], huge.as_bytes()].concat(), "but it has 0"),
        (&whole[..40], "header is damaged"),
        (b"", "it is empty"),
        (b"1,2,3\n", "not a .npy file"),
        (b"PK\x03\x04", ".npz archive"),
    ] {
        folder.write("bad.npy", contents);
        folder.fails("run k.py:shift u=@bad.npy k=1 -o out", phrase);
    }
}

#[test]
fn bad_outputs_are_found_before_the_run() {
    let folder = Folder::new();
    folder.fails("run k.py:endless u=@u.npy", "say where u should go");
    folder.fails("run k.py:endless u=@u.npy -o .", "would replace an input");
    folder.fails("run k.py:endless u=@u.npy -o k.py", "k.py is a file");
    folder.fails("run k.py:endless u=@u.npy -o k.py/out", "cannot write k.py/out/u.npy");
    folder.fails("run k.py:endless u=@u.npy --png k.py", "would replace an input");
    folder.fails("run k.py:endless u=@u.npy --png .", "it is a directory");
    folder.fails("run k.py:endless u=@u.npy --png p --gif ./p --frames 2", "both go to");
    folder.fails("run k.py:endless u=@u.npy --png p.png --field v", "name 'v' is not defined");
    folder.fails("run k.py:endless u=@u.npy --gif p.gif", "Add --frames");
    folder.fails("emit k.py:endless u=f64[:] -o k.py", "would replace an input");
}

#[test]
fn ctrl_c_writes_nothing() {
    let folder = Folder::new();
    let mut child = folder.command("run k.py:endless u=np.zeros(999) -o out").spawn().unwrap();
    std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0; 8]).unwrap();
    let (start, kill) = (Instant::now(), format!("kill -INT {}", child.id()));
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    let output = child.wait_with_output().unwrap();
    assert!(start.elapsed() < Duration::from_secs(5));
    assert_eq!((output.status.code(), folder.count()), (Some(130), 2));
    assert_eq!(output.stderr, b"interrupted: no output was written\n");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (folder, (reader, writer)) = (Folder::new(), std::io::pipe().unwrap());
    drop(reader);
    let output = folder.command("emit k.py:shift u=f64[:] k=f64").stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &[][..]));
}

#[test]
fn emitted_c_stands_alone() {
    let folder = Folder::new();
    let source = "
import numpy as np
W, GAIN = np.array([[1, 2], [3, 4]]).T, 0.5
def f(u, v, k, steps):
    for _ in range(steps):
        v[1:] = GAIN * u[:-1] + k
        u, v = v, u
    print('100% of', steps, '\"steps\"')
    assert u[1] < 9, 'too large'
    return u[1:] * W[0, 1]
";
    let main = r#"
#include "f.c"
int main(void) {
  float u[] = {2, 4, 6}, v[] = {2, 0, 0};
  double result[2];
  if (tilery_run(u, 3, v, 3, 1.0, 3, result, 2)) return 1;
  printf("%g %g\n", result[0], result[1]);
  puts(tilery_run(u, 3, v, 2, 1.0, 3, result, 2));
  puts(tilery_run(u, 3, v, 3, 9.0, 4, result, 2));
}"#;
    folder.write("f.py", source);
    folder.write("main.c", main);
    folder.succeeds("emit f.py:f u=f32[:] v=f32[:] k=f64 steps=i64 -o f.c");
    let build = "cc -O2 -march=native -ffp-contract=off main.c -lm && ./a.out";
    let output = Command::new("sh").args(["-c", build]).current_dir(&folder.0).output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(text.starts_with("100% of 3 \"steps\"\n6 6\nthe call breaks the assumption"), "{text}");
    assert!(text.ends_with("too large\n"), "{text}");
    let mlir = folder.succeeds("emit k.py:shift u=i32[:] k=i64 steps=i64 --to mlir");
    assert!(mlir.contains("//   a0: i32[a0_n0]") && mlir.contains("func @kernel"), "{mlir}");
}

#[test]
fn the_cache_is_listed_and_cleared() {
    let folder = Folder::new();
    let run = |line| {
        let output = folder.command(line).env("TILERY_CACHE_DIR", "cache").output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    run("run k.py:shift u=@u.npy k=1 -o out");
    assert!(run("cache").contains("\n1 kernel, "));
    assert!(run("cache clear").starts_with("removed 1 kernel, "));
    assert!(run("cache list").starts_with("0 kernels, "));
}
