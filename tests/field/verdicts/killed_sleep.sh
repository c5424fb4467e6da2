# A script kills its own timer.
# run => passes clear
exec "$CULEAK" -o capture.db --error-exitcode=99 bash -c 'sleep 30 & sleep 0.2; kill -9 $!; wait; true'
