"""Two sites whose hashes are equal are still two sites."""

MASK = (1 << 64) - 1


def hash_number(seed, number):
    mixed = ((seed ^ number) * 0xD6E8FEB86659FD93 + 0x9E3779B97F4A7C15) & MASK
    return mixed ^ mixed >> 32


def hash_text(seed, text):
    for letter in text.encode():
        seed = (seed ^ letter) * 0x100000001B3 & MASK
    return hash_number(seed, 0)


def colliding_log(hash_of_name):
    """An offset is mixed in last, so it can cancel the difference between two names."""
    other = next(f"g{n}" for n in range(99) if (hash_of_name("f") ^ hash_of_name(f"g{n}")) >> 63 == 0)
    frames = ("f", 0, 10), (other, hash_of_name("f") ^ hash_of_name(other), 200)
    record = "Direct leak of {2} byte(s) in 1 object(s) allocated from:\n #0 0x1 in {0} (/src/app+{1:#x})\n"
    return "".join(record.format(*frame) for frame in frames)


def explain(culeak, log):
    (culeak.folder / "app.log").write_text(log)
    return culeak.reporting("explain", "app.log").report["findings"]


def test_findings(culeak):
    findings = explain(culeak, colliding_log(lambda name: hash_text(0, name)))
    assert [finding["bytes"] for finding in findings] == [200, 10]
    assert findings[0]["id"] != findings[1]["id"]


def test_a_logs_records(culeak):
    def hash_of_name(name):
        return hash_text(hash_text(hash_text(hash_number(hash_text(0, ""), 0), name), ""), "/src/app")

    assert [finding["bytes"] for finding in explain(culeak, colliding_log(hash_of_name))] == [200, 10]
