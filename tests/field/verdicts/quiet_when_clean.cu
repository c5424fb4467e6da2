// Correct, so the report is short and raises no doubt.
// needs: gpu
// run => passes clear lines=4 'not=It repeats|rising'
#include <unistd.h>
__global__ void k(char *p) { p[0] = 1; }
int main() {
    char *p;
    cudaMalloc(&p, 256 << 20);
    for (int i = 0; i < 40; i++) {
        k<<<1, 1>>>(p);
        cudaDeviceSynchronize();
        usleep(10000);
    }
    cudaFree(p);
}
