# A program in a conda prefix loses memory in its own code. That it also starts a command makes it no launcher.
# run => fails first=tool.c:4
mkdir -p prefix/bin prefix/conda-meta
cat > tool.c <<'C'
#include <stdlib.h>
void *volatile kept;
int main(void) {
    for (int i = 0; i < 10; i++) kept = malloc(1000);
    kept = 0;
    return system("/bin/true");
}
C
cc -g tool.c -o prefix/bin/tool
exec "$CULEAK" -o capture.db --error-exitcode=99 prefix/bin/tool
