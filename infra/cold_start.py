"""Print the zip size and start-up time of each function that `sam build` has built.

Start-up is the time from spawning a function to its first request for an event, which a loopback
socket receives in Lambda's place.
"""

import socket
import statistics
import subprocess
import sys
import time
import zlib
from pathlib import Path

RUNS = 41


def start_up_ms(binary: Path) -> float:
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(10)
        address = f"127.0.0.1:{server.getsockname()[1]}"
        variables = {
            "AWS_LAMBDA_RUNTIME_API": address,
            "AWS_ENDPOINT_URL": f"http://{address}",
            "AWS_LAMBDA_FUNCTION_NAME": "writ",
            "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "256",
            "AWS_LAMBDA_FUNCTION_VERSION": "1",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "WRIT_STACK": "writ",
            "WRIT_TABLE": "writ",
            "WRIT_SECRET_PREFIX": "writ",
        }
        start = time.perf_counter()
        with subprocess.Popen([binary], env=variables) as function:
            try:
                with server.accept()[0] as connection:
                    request = connection.recv(4096)
                    elapsed = time.perf_counter() - start
                    function.kill()
            finally:
                function.kill()
    if b"/runtime/invocation/next" not in request:
        sys.exit(f"{binary} did not ask for an event")
    return elapsed * 1000


def main() -> None:
    binaries = sorted(Path(".aws-sam/build").glob("*/bootstrap"))
    if not binaries:
        sys.exit("Run `sam build` first.")
    for binary in binaries:
        zipped = len(zlib.compress(binary.read_bytes())) / 1e6
        times = [start_up_ms(binary) for _ in range(RUNS)]
        print(
            f"{binary.parent.name:<18} zip {zipped:4.1f} MB   start-up "
            f"{statistics.median(times):5.1f} ms median, {min(times):5.1f} ms least"
        )


if __name__ == "__main__":
    main()
