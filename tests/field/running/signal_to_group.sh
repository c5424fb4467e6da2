# A job is stopped through its process group. The program must get each signal once, or it would skip its saving.
# run => 'says=got 20 of 20'
cat >count.py <<'END'
import os, signal, subprocess, sys

signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGRTMIN])
for target in [-os.getpgrp(), os.getppid()] * 10:
    subprocess.run([sys.executable, "-Sc", f"import os; os.kill({target}, {int(signal.SIGRTMIN)})"], check=True)
count = 0
while signal.sigtimedwait([signal.SIGRTMIN], 0.5):
    count += 1
print(f"got {count} of 20")
END
setsid -w "$CULEAK" -o capture.db --error-exitcode=99 "$PYTHON" count.py
