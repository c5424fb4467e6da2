// No leak, but the first launch reserves about 2.4 GiB for the kernel's local array, and the report says
// where.
// needs: gpu
// run => passes line 'says=local memory'
#include <unistd.h>
__global__ void deep(int *o, int n) {
    volatile int a[2500];
    for (int i = 0; i < 2500; i++) a[i] = i;
    *o = a[n];
}
int main() {
    int *o;
    cudaMalloc(&o, 4);
    sleep(1);
    deep<<<1, 1>>>(o, 1); // HERE
    cudaDeviceSynchronize();
    sleep(2);
    cudaFree(o);
}
