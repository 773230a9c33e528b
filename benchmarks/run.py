"""Run every speed benchmark, one at a time, and print one table. Nothing else should be running.

python benchmarks/run.py [--quick]
"""

import platform
import subprocess
import sys
from pathlib import Path

import psutil
from harness import HEADER

if __name__ == "__main__":
    print(f"{platform.platform()}, {psutil.cpu_count()} cores\n\n{HEADER}", flush=True)
    notes, failed = [], []
    for script in sorted(Path(__file__).parent.glob("speed_*.py")):
        done = subprocess.run(
            [sys.executable, script, *sys.argv[1:]], stdout=subprocess.PIPE, text=True
        )
        for line in done.stdout.splitlines():
            if line.startswith("|"):
                print(line, flush=True)
            else:
                notes.append(line)
        failed += [script.name] * bool(done.returncode)
    print("", *notes, sep="\n")
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
