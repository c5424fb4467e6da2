// NPP allocates an image for its caller, who never frees it.
// needs: gpu
// link: -lnppisu -lnppc
// run 1 => fails here entries=1 says=nppiFree
// run 50 => fails here entries=1 mib=290..330
#include <nppi.h>
__global__ void k(unsigned char *p) { p[0] = 1; }
__attribute__((noinline)) void frame() {
    int step;
    Npp8u *image = nppiMalloc_8u_C3(1920, 1080, &step); // HERE
    k<<<1, 1>>>(image);
    cudaDeviceSynchronize();
}
int main(int, char **argv) {
    for (int n = atoi(argv[1]); n--;) frame();
}
