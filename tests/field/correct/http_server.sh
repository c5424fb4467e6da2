# Python's http.server serves files on loopback, waits a moment, and is stopped as by Ctrl-C.
# run => passes clear entries=5
set -e
mkdir site
seq 5000 > site/numbers.txt
# The shell would have a background command ignore SIGINT.
env --default-signal=INT "$CULEAK" -o capture.db --error-exitcode=99 \
    "$PYTHON" -u -m http.server --bind 127.0.0.1 --directory site 0 > banner 2> log &
server=$!
trap 'grep -v "GET /" log || true' EXIT
until grep -q ' port [0-9]* ' banner; do
    kill -0 $server
    sleep 0.05
done
served=0
"$PYTHON" - "$(sed -n 's/.* port \([0-9]*\) .*/\1/p' banner)" <<'PY' || served=$?
import http.client, sys
for i in range(600):
    connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]), timeout=30)
    connection.request("GET", "/numbers.txt" if i % 5 else "/")
    assert connection.getresponse().read()
    connection.close()
PY
sleep 0.5
kill -INT $server
wait $server
exit $served
