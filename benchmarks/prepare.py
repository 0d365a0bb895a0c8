"""The slow work that timing depends on, kept between runs: NumPy's results and peers' tuning."""

import json
import os
import platform
import sys
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np

from cases import CASES, Case, State
from program import Config, cache_path, store
from workers import isolated, load, numpy_result, seconds_per_call, warm_up_steps


def sources(*names: str) -> list[str]:
    return [Path(__file__).with_name(name).read_text() for name in names]


def reference(name: str) -> State:
    """NumPy's arrays after the warm-up and one timed call."""
    case = CASES[name]
    steps = warm_up_steps(case) + case.steps
    inputs = (sources("cases.py", "kernels.py"), np.__version__, steps)
    paths = {field: cache_path(f"{name}-{field}.npy", inputs) for field in case.fields}
    if not all(path.exists() for path in paths.values()):
        print(f"{name}: computing NumPy's result", file=sys.stderr)
        for field, array in numpy_result(case, steps).items():
            store(paths[field], partial(np.save, arr=array))
    return {field: np.load(path, mmap_mode="r") for field, path in paths.items()}


def trial(case: Case, peer: str, state: State, config: Config) -> tuple[float, Config]:
    """Billions of updates a second in a short run, and the configuration that repeats it."""
    program = load(peer).build(case, state, config)
    program.advance(warm_up_steps(case))
    # Pluto's tiles are deeper in time than a short run.
    steps, runs = (case.steps, 1) if peer == "pluto" else (case.tuning_steps, 2)
    seconds = min(seconds_per_call(program, steps, 0.05) for _ in range(runs))
    return round(case.points * steps / seconds / 1e9, 3), program.tuned or config


def tune(case: Case, peer: str) -> list[tuple[float | None, Config]]:
    """The peer's configurations with their rates, the fastest first."""
    configs = load(peer).configs(case)
    if len(configs) == 1:
        return [(None, configs[0])]
    state = case.initial()
    trials = [trial(case, peer, state, config) for config in configs]
    trials.sort(key=lambda it: -it[0])
    return [*trials]


def best_config(name: str, peer: str) -> Config:
    machine = (platform.node(), len(os.sched_getaffinity(0)))
    inputs = sources("cases.py", "requirements.txt", f"peer_{peer}.py")
    path = cache_path(f"{name}-{peer}.json", inputs, machine)
    if not path.exists():
        print(f"{name}: tuning {peer}", file=sys.stderr)
        trials = isolated(peer, partial(tune, CASES[name], peer))
        store(path, lambda it: it.write_text(json.dumps(trials)))
    return cast(Config, json.loads(path.read_text())[0][1])
