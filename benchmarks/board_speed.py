"""How long `simgym leaderboard` takes for 100 entries that it has verified before.

simgym sweep --policy wait-k:k=5 --data acl6060:eval --lang de --out runs/speed
python benchmarks/board_speed.py runs/speed

The entries are copies of the given runs, named as 10 systems with 2 seeds and 5 settings. A copy costs a later build as
much as any other entry does: its traces are read, hashed, resampled and packed for the viewer.
"""

import argparse
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

from simgym.evaluation.board.submission import LABELS, find_runs


def copy_entries(runs: list[Path], folder: Path, count: int) -> None:
    for at, found in zip(range(count), cycle(find_runs(runs))):
        copy = Path(shutil.copytree(found.path, folder / f"entry-{at}"))
        (copy / LABELS).write_text(f'system = "system {at // 10}"\nseed = {at // 5 % 2}\nsetting = "n={at % 5}"\n')


def time_command(label: str, *arguments: object) -> None:
    """In a process of its own, so that imports and the loading of models count."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    command = [sys.executable, "-m", "simgym", "leaderboard", *map(str, arguments)]
    if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
        sys.exit(done.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_s = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"{label}: {cpu_s:.1f} CPU s, {time.perf_counter() - started:.1f} s on the wall", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--entries", type=int, default=100)
    parser.add_argument("--out", type=Path, help="Keep the large board here.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        time_command("The given runs, with no cache", *options.runs, "--no-cache", "--out", folder / "cold")
        time_command("The given runs, into the cache", *options.runs, "--out", folder / "first")
        copy_entries(options.runs, folder / "entries", options.entries)
        label = f"{options.entries} verified entries"
        time_command(label, folder / "entries", "--out", options.out or folder / "board")
        time_command(f"{label}, --no-episodes", folder / "entries", "--no-episodes", "--out", folder / "scores")


if __name__ == "__main__":
    main()
