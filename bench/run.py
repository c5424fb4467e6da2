"""Measures culeak beside its peers, and prints tables of ratios to the native run."""

import argparse
import os
import sys

import gpu
import host
import scale
import server
from measure import Unmeasurable


def names(text: str) -> list[str]:
    return text.split(",")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=["host", "scale", "server", "gpu"])
    parser.add_argument("--workloads", type=names, metavar="A,B", help="default: all")
    parser.add_argument("--tools", type=names, metavar="A,B", help="default: all; the native run is implied")
    parser.add_argument("--rounds", type=int, default=5, help="default: 5")
    parser.add_argument("--seconds", type=float, default=2, help="least native time on the host; default: 2")
    parser.add_argument("--cpus", type=int, metavar="N", help="pin every run to the same N CPUs")
    options = parser.parse_args()
    if options.rounds < 1 or (options.cpus is not None and options.cpus < 1):
        parser.error("--rounds and --cpus must be at least 1")
    if options.cpus:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.cpus])
    if options.suite == "host":
        host.run(options.workloads, options.tools, options.rounds, options.seconds)
    elif options.suite == "scale":
        scale.run(options.rounds)
    elif options.suite == "server":
        try:
            server.run(options.tools, options.rounds)
        except Unmeasurable as reason:
            sys.exit(f"the server could not be measured: {reason}")
    else:
        gpu.run(options.workloads, options.tools, options.rounds)


if __name__ == "__main__":
    main()
