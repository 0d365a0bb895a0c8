"""The `tilery` program: the same Rust code that `cargo install` builds."""

import signal
import sys

from tilery import _native


def main() -> int:
    # The program handles Ctrl-C itself.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.run_command(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
