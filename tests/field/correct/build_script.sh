# A shell script compiles with Clang, links, strips and packs a program.
# needs: clang strip tar gzip
# run => passes clear entries=5
set -e
echo '#include <stdio.h>
int main(void) { puts("hello"); }' > hello.c
cat > build.sh <<'SH'
set -e
mkdir -p out/bin
clang -O2 -c hello.c
cc hello.o -o out/bin/hello
strip out/bin/hello
test "$(out/bin/hello)" = hello
tar -czf hello.tar.gz out
SH
exec "$CULEAK" -o capture.db --error-exitcode=99 sh build.sh
