"""Builds the Rust programs that the benchmarks of tilery-poly drive."""

import json
import subprocess
from pathlib import Path


def build_example(name: str) -> str:
    """The path of an example of tilery-poly, built for release."""
    command = f"cargo build -q --release -p tilery-poly --example {name} --message-format json"
    output = subprocess.check_output(command.split(), cwd=Path(__file__).parent, text=True)
    messages = map(json.loads, output.splitlines())
    return str(next(path for message in messages if (path := message.get("executable"))))
