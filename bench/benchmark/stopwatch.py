"""Times commands from inside the test host, which leaves out the cost of entering it.

Reads `[commands, how many at a time]` as JSON, and writes `[[milliseconds, stdout] of each, milliseconds in all]`.
"""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor


def timed(command: list[str]) -> tuple[float, str]:
    start = time.perf_counter()
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    elapsed = time.perf_counter() - start
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)} exited with {done.returncode}: {done.stderr}")
    return elapsed * 1000, done.stdout


def main() -> None:
    commands, parallel = json.load(sys.stdin)
    start = time.perf_counter()
    with ThreadPoolExecutor(parallel) as pool:
        runs = list(pool.map(timed, commands))
    json.dump([runs, (time.perf_counter() - start) * 1000], sys.stdout)


if __name__ == "__main__":
    main()
