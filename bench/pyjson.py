"""JSON and dict churn. Run: PYTHONMALLOC=malloc python3 pyjson.py [rounds]"""

import json
import sys


def record(i: int) -> dict[str, object]:
    return {
        "id": i,
        "name": f"user{i}",
        "tags": [f"t{i % 17}", f"g{i % 101}"],
        "pos": {"x": i * 0.5, "y": i * 1.5},
        "history": list(range(i, i + 8)),
    }


def one_round(n: int) -> int:
    rows = json.loads(json.dumps([record(i) for i in range(n)]))
    index: dict[str, dict[str, int]] = {}
    for row in rows:
        for tag in row["tags"]:
            index.setdefault(tag, {})[row["name"]] = sum(row["history"])
    return len(json.dumps(index, sort_keys=True))


print(sum(one_round(5000) for _ in range(int(sys.argv[1]) if len(sys.argv) > 1 else 8)))
