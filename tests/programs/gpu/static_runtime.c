/* The real static cudart. It gets as far as looking up the driver's calls, whether or not there is a GPU. */
#include <stdlib.h>

int cudaGetDeviceCount(int *count);

__attribute__((noinline)) static void lose_block(void) {
    void *volatile block = malloc(300);
    (void)block;
    block = NULL;
}

int main(int argc, char **argv) {
    int count;
    if (argc == 1) lose_block();
    cudaGetDeviceCount(&count);
    return 0;
}
