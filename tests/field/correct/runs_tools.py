# A script drives installed tools. One of them fails, and one is cut off by a closed pipe.
# needs: gzip
# run => passes clear entries=5
import subprocess
from pathlib import Path

for i in range(8):
    text = "\n".join(str(n * 7919 % 1009) for n in range(i, 3000))
    ordered = subprocess.run(["sort", "-n"], input=text, capture_output=True, text=True, check=True).stdout
    Path(f"part{i}").write_text(ordered)
    subprocess.run(["gzip", f"part{i}"], check=True)
assert subprocess.run(["ls", "absent"], capture_output=True).returncode != 0
with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as endless:
    print(endless.stdout.readline())
