"""Measures the optimised functions on the emulated deployment. Start it with tests/bench/run."""

import contextlib
import os
import sys
import zlib
from pathlib import Path

import boto3
import call_cost
import cold_start
import features
import wide
from gateway import Client, Gateway
from processes import peak_mib
from report import table

BUILD = Path(os.environ["WRIT_TEST_BUILD"])


def variables_of(function: str) -> dict[str, str]:
    """What the stack gives a function, with the emulator's credentials."""
    deployed = boto3.client("lambda").list_functions()["Functions"]
    [found] = [each for each in deployed if f"-{function}" in each["FunctionName"]]
    account = {name: value for name, value in os.environ.items() if name.startswith("AWS_")}
    return account | found["Environment"]["Variables"]


def instances() -> list[Path]:
    """The /proc folders of the functions that the emulator runs, which it unpacks beside BUILD."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "exe").readlink().is_relative_to(BUILD.parent):
                found.append(process)
    return found


def processor_seconds() -> float:
    """The functions' own time. The time on the wall would be the emulator's."""
    threads = (thread for process in instances() for thread in process.glob("task/*/schedstat"))
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def peak_of(function: str) -> float:
    own = (each for each in instances() if function.encode() in (each / "environ").read_bytes())
    return max(peak_mib(int(each.name)) for each in own)


def start_ups() -> dict[Path, float]:
    """Each function's start-up. The one for long calls has the code of `dispatch`."""
    binaries = set(BUILD.glob("*/bootstrap")) - {BUILD / "LongDispatchFunction/bootstrap"}
    return {
        binary: cold_start.median_ms(binary, variables_of(binary.parent.name))
        for binary in sorted(binaries)
    }


def row(binary: Path, start_up: float) -> list[object]:
    function = binary.parent.name
    zipped = len(zlib.compress(binary.read_bytes())) / 1e6
    return [f"`{function}`", zipped, start_up, peak_of(function)]


def main() -> None:
    url, root_key = os.environ["WRIT_TEST_URL"], os.environ["WRIT_TEST_ROOT_KEY"]
    # First, since the later requests leave the emulator with work to do.
    started = start_ups()
    invoke = BUILD / "InvokeFunction/bootstrap"
    call_cost.measure(Gateway(url, root_key), invoke, variables_of(invoke.parent.name))
    Client(url, root_key).data("POST", "/environments", {"name": "wide"})
    print("In the functions' processor time:\n")
    gateway = Gateway(url, root_key, "wide")
    wide.exercise(gateway, Path(sys.argv[1]), processor_seconds)
    features.exercise(Gateway(url, root_key), Path(sys.argv[1]) / "features", processor_seconds)
    table(["Function", "Zip, MB", "Start-up, ms", "Peak MiB"], map(row, started, started.values()))
    wide.imports(gateway.client("operator"), processor_seconds)
    print(f"Those take `admin` to {peak_of('AdminFunction'):.0f} MiB.\n")


if __name__ == "__main__":
    main()
