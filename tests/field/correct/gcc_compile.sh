# GCC's driver, named on the command line, compiles one file of C or C++.
# Valgrind finds blocks definitely lost in the driver of GCC 12 (969 B; 1,853 B as g++), so it may fail.
# needs: gcc g++
# run gcc => entries=5 'says=exit 0'
# run g++ => entries=5 'says=exit 0'
set -e
echo '#include <stdio.h>' > table.c
for i in $(seq 60); do echo "void row$i(int n) { while (n--) printf(\"%d\", n * $i); }"; done >> table.c
exec "$CULEAK" -o capture.db --error-exitcode=99 "$1" -O2 -g -c table.c
