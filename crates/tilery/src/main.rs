//! The `tilery` program.

fn main() -> std::process::ExitCode {
    tilery::command::main(std::env::args_os()).into()
}
