# GCC's driver, named on the command line, compiles one file of C or C++.
# Valgrind finds blocks definitely lost in the driver of GCC 12 (969 B; 1,853 B as g++).
# needs: gcc g++
# run gcc => passes entries=5
# run g++ => passes entries=5
set -e
echo '#include <stdio.h>' > table.c
for i in $(seq 60); do echo "void row$i(int n) { while (n--) printf(\"%d\", n * $i); }"; done >> table.c
exec "$CULEAK" -o capture.db --error-exitcode=99 "$1" -O2 -g -c table.c
