# Bash counts words with a pipeline of the usual tools.
# needs: awk sed
# run => passes clear entries=5
set -e
seq 100000 | awk '{ print "Word" $1 % 977, "and", "Item" $1 % 31 }' > text
exec "$CULEAK" -o capture.db --error-exitcode=99 bash -c "tr ' ' '\n' < text | sed 's/^./\l&/' | sort | uniq -c | sort -rn | sed -n 1,3p"
