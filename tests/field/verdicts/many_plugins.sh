# Sixty plugins are each tried once, as Open MPI does. They must not use up the names for cycles.
# run => passes clear
echo 'int answer(void) { return 42; }' | cc -shared -fPIC -xc - -o plugin.so
for i in $(seq 60); do cp plugin.so "plugin$i.so"; done
cat > main.c <<'C'
#include <dlfcn.h>
int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) dlclose(dlopen(argv[i], RTLD_NOW));
}
C
cc -g main.c -ldl
exec "$CULEAK" -o capture.db --error-exitcode=99 ./a.out ./plugin?*.so
