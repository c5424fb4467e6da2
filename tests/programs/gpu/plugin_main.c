/* `plugin_main LIBRARY ARGUMENTS...` runs the main of a test program that was built as a library. */
#include <dlfcn.h>
#include <stddef.h>

int main(int argc, char **argv) {
    void *library = dlopen(argv[1], RTLD_NOW);
    int (*run)(int, char **) = library ? dlsym(library, "main") : NULL;
    return run ? run(argc - 1, argv + 1) : 1;
}
