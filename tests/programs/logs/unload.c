/* unload LIBRARY: loads and unloads it. */
#include <dlfcn.h>

int main(int argc, char **argv) {
    void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW) : 0;
    return !library || dlclose(library);
}
