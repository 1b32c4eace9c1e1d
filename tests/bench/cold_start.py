"""The time from spawning a function to its first request for an event.

A loopback socket receives that request in Lambda's place.
"""

import socket
import statistics
import subprocess
import sys
import time
from pathlib import Path

RUNS = 41


def runtime_at(address: str) -> dict[str, str]:
    """The variables of a function whose runtime, and whose AWS, are both at `address`."""
    return {
        "AWS_LAMBDA_RUNTIME_API": address,
        "AWS_ENDPOINT_URL": f"http://{address}",
        "AWS_LAMBDA_FUNCTION_NAME": "writ",
        "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "256",
        "AWS_LAMBDA_FUNCTION_VERSION": "1",
    }


def median_ms(binary: Path, variables: dict[str, str]) -> float:
    return statistics.median(start_up_ms(binary, variables) for _ in range(RUNS))


def start_up_ms(binary: Path, variables: dict[str, str]) -> float:
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(10)
        variables = variables | runtime_at(f"127.0.0.1:{server.getsockname()[1]}")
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
