import argparse
from pathlib import Path

parser = argparse.ArgumentParser(prog="python -m benchmarks.impact", description="Measures `phasegate impact`.")
parser.add_argument("part", nargs="?", choices=("levels", "accuracy", "speed"), help="default: all three")
parser.add_argument("--every", type=int, default=1, metavar="N", help="change only every Nth function")
parser.add_argument("--design", action="store_true", help="accuracy on the projects that may be used for tuning")
parser.add_argument("--runs", type=int, default=11, metavar="N", help="timed runs of each kind")
parser.add_argument("--source", type=Path, metavar="DIR", help="time the src/ of another version, as a baseline")

if __name__ == "__main__":
    arguments = parser.parse_args()
    if arguments.part in (None, "speed"):  # First, and before other imports: a child's peak memory starts at ours.
        from benchmarks.impact import speed

        speed.report(arguments.runs, arguments.source)
    if arguments.part in (None, "accuracy"):
        from benchmarks.impact import accuracy

        accuracy.report(arguments.every, arguments.design)
    if arguments.part in (None, "levels"):
        from benchmarks.impact import levels

        levels.report()
