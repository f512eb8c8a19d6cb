"""Benchmark runner: `python -m tests.benchmarks [GROUP ...]`."""

import subprocess
import sys
from importlib import import_module

GROUPS = (
    "engine",
    "networks",
    "window",
    "launch",
    "tables",
    "features",
    "layers",
    "graph",
    "homework",
    "assignments",
    "code_checks",
    "predictions",
    "workspace",
    "notebook",
    "training",
    "memory",
)

if __name__ == "__main__":
    groups = sys.argv[1:] or GROUPS
    if unknown := set(groups) - set(GROUPS):
        sys.exit(f"There is no group {', '.join(unknown)}. Choose from: {', '.join(GROUPS)}.")
    if len(groups) == 1:
        print(f"\n{groups[0]}")
        import_module(f"tests.benchmarks.{groups[0]}").main()
    else:  # a process each, so that no group inherits another's threads or memory
        command = [sys.executable, "-m", "tests.benchmarks"]
        sys.exit(max([subprocess.run([*command, group]).returncode for group in groups]))
