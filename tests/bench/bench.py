"""Measures Writ. Start it with tests/bench/run."""

import argparse
import os
import re
import subprocess
import tempfile
from pathlib import Path

import builds
import changes
import distant
import export
import features
import isolation
import masking
import mcp_server
import one_limit
import peer
import postgres
import scale
import time_per_call
import wide


def on_lambda(folder: Path, _seconds: int, _rounds: int) -> None:
    emulated = ["infra/emulate", "--release", "run", "python", "tests/bench/functions.py"]
    subprocess.run([*emulated, folder], check=True)


PARTS = {
    "peer": peer.measure,
    "time-per-call": time_per_call.measure,
    "distant": distant.measure,
    "stored": scale.stored,
    "in-flight": scale.in_flight,
    "isolation": isolation.measure,
    "wide": wide.measure,
    "features": features.measure,
    "changes": changes.measure,
    "masking": masking.measure,
    "mcp-server": mcp_server.measure,
    "export": export.measure,
    "one-limit": one_limit.measure,
    "postgres": postgres.measure,
    "builds": builds.measure,
    "lambda": on_lambda,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default, all")
    parser.add_argument("--seconds", type=int, default=5, help="the length of one run")
    parser.add_argument("--rounds", type=int, default=3, help="how many runs make a median")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or ["a CPU"]
    print(f"On {os.cpu_count()} cores of {model[0]}, shared with the load and the provider.\n")
    # Not in /tmp, which is often memory and would make every commit look free.
    Path("target").mkdir(exist_ok=True)
    for part in options.parts or PARTS:
        with tempfile.TemporaryDirectory(prefix="bench-", dir="target") as folder:
            PARTS[part](Path(folder).resolve(), options.seconds, options.rounds)


if __name__ == "__main__":
    main()
