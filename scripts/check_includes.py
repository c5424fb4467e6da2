"""Checks that every #include under src points down: to its own folder, or to one that comes before it.

Usage: check_includes.py [SRC]
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

# From the bottom. Those on one floor are peers, and neither may include the other.
FLOORS = [
    ["base"],
    ["model"],
    ["catalog"],
    ["agent"],
    ["probe"],
    ["capture", "symbols"],
    ["record", "import"],
    ["analysis"],
    ["compare"],
    ["report"],
    ["cli"],
]
AGENT_FLOORS = [
    ["ledger.h"],
    ["os"],
    ["agent.h", "agent.c"],
    ["unwind"],
    ["loader"],
    ["threads"],
    ["frames"],
    ["sites"],
    ["growth"],
    ["handles"],
    ["heap"],
    ["cuda"],
    ["scan"],
    ["pools"],
    ["python"],
    ["process"],
    ["attach"],
    ["start"],
]
LEDGER = PurePosixPath("agent/ledger.h")
LEDGER_READERS = ("record", "cli")

SUFFIXES = (".c", ".h", ".def")
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)[">]')


def floor_of(name: str, floors: list[list[str]]) -> int | None:
    return next((number for number, peers in enumerate(floors) if name in peers), None)


def order_fault(user: str, used: str, floors: list[list[str]]) -> str | None:
    user_floor, used_floor = floor_of(user, floors), floor_of(used, floors)
    if user_floor is None or used_floor is None:
        return f"{user if user_floor is None else used} has no floor in {Path(__file__).name}"
    is_same_unit = Path(user).stem == Path(used).stem
    return None if is_same_unit or used_floor < user_floor else f"{used} is not below {user}"


def fault(source: PurePosixPath, header: PurePosixPath) -> str | None:
    user, used = source.parts[0], header.parts[0]
    if ".." in header.parts or len(header.parts) == 1:
        return "name it by its path from src"
    if user == used == "agent":
        return order_fault(source.parts[1], header.parts[1], AGENT_FLOORS)
    if used == "agent" and (user not in LEDGER_READERS or header != LEDGER):
        return f"outside the agent only {' and '.join(LEDGER_READERS)} may include from it, and only {LEDGER}"
    return order_fault(user, used, FLOORS)


def faults(root: Path) -> Iterator[str]:
    for path in sorted(path for path in root.rglob("*") if path.suffix in SUFFIXES):
        source = PurePosixPath(path.relative_to(root))
        for number, line in enumerate(path.read_text().splitlines(), 1):
            match = INCLUDE.match(line)
            if not match or (match[1] == "<" and not (root / match[2]).is_file()):
                continue
            if reason := fault(source, PurePosixPath(match[2])):
                yield f"{path}:{number}: {match[2]}: {reason}"


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parent.parent / "src"
    if not root.is_dir():
        sys.exit(f"{root} is not a folder")
    found = list(faults(root))
    for line in found:
        print(line, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
