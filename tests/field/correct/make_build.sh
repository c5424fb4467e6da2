# make builds a library and a program in C and C++, two files at a time, and runs the program.
# needs: make gcc g++
# run => passes clear entries=5
set -e
for name in one two three; do echo "int $name(int x) { return x * x + 1; }" > $name.c; done
cat > main.cpp <<'C'
#include <cstdio>
#include <vector>
extern "C" int one(int), two(int), three(int);
int main() {
    std::vector<int> values{one(1), two(2), three(3)};
    for (int value : values) std::printf("%d\n", value);
}
C
cat > Makefile <<'MAKE'
CFLAGS = -O2 -g -MMD
check: app ; ./app
app: main.o libparts.a ; $(CXX) $^ -o $@
libparts.a: one.o two.o three.o ; $(AR) rcs $@ $^
MAKE
exec "$CULEAK" -o capture.db --error-exitcode=99 make -j2
