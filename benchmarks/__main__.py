"""`make bench`: each benchmark in a process of its own. `python -m benchmarks NAME...` picks some."""

import subprocess
import sys
from pathlib import Path


def every_benchmark():
    scripts = (path for path in Path(__file__).parent.glob("[a-z]*.py") if '"__main__"' in path.read_text())
    return sorted(path.stem for path in scripts if not path.stem.endswith("_accuracy"))


failed = []
for name in sys.argv[1:] or every_benchmark():
    print(f"\n== {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
        failed.append(name)
sys.exit(f"Did not finish: {', '.join(failed)}" if failed else 0)
