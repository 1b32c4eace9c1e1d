"""How long the README's builds take from cold, once their crates have been downloaded."""

import os
import shutil
import subprocess
import time
from pathlib import Path

from report import table

# Where infra/emulate builds the optimised functions, so that the part "lambda" can use this build.
FUNCTIONS = Path("target/functions").resolve()


def minutes(command: str, target: Path) -> float:
    shutil.rmtree(target, ignore_errors=True)
    script = f"source infra/offline.sh; PATH=$PWD/.tools/sam/bin:$PATH; {command}"
    variables = os.environ | {"CARGO_TARGET_DIR": str(target)}
    started = time.perf_counter()
    subprocess.run(["bash", "-c", script], env=variables, check=True, stdout=subprocess.DEVNULL)
    return (time.perf_counter() - started) / 60


def measure(folder: Path, _seconds: int, _rounds: int) -> None:
    subprocess.run(["infra/tools/install", "sam"], check=True)
    subprocess.run(["cargo", "fetch", "--locked"], check=True)
    rows = [
        ["`cargo run`", minutes("cargo run --quiet -- --version", folder / "target")],
        ["`sam build`", minutes(f"sam build --build-dir '{folder}/build'", FUNCTIONS)],
    ]
    table(["From cold", "Minutes"], rows)
