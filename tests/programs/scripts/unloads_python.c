/* unloads_python LIBRARY: uses libpython, and unloads it without ever finalising it. */
#include <dlfcn.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    void *python = dlopen(argv[1], RTLD_NOW);
    if (!python) return 2;
    void *(*decode)(const char *, size_t *) = dlsym(python, "Py_DecodeLocale");
    free(decode("text", NULL));
    dlclose(python);
    void *volatile block = malloc(2000);
    free(block);
    return 0;
}
