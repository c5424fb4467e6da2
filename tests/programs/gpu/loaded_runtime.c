/* loaded_runtime LIBRARY: starts the real cudart that is in a library. */
#include <dlfcn.h>
#include <stddef.h>

int main(int argc, char **argv) {
    void *library = dlopen(argv[1], RTLD_NOW);
    int count, (*count_devices)(int *) = library ? dlsym(library, "cudaGetDeviceCount") : NULL;
    if (!count_devices) return 1;
    count_devices(&count);
    return 0;
}
