# Clang, named on the command line, compiles one file in its own process.
# needs: clang
# run => passes entries=5
set -e
echo '#include <stdio.h>' > table.c
for i in $(seq 60); do echo "void row$i(int n) { while (n--) printf(\"%d\", n * $i); }"; done >> table.c
exec "$CULEAK" -o capture.db --error-exitcode=99 clang -O2 -g -c table.c
