/* Computes y = a * x + y in steps. Each step frees x and forgets y. */
#include <cstdio>
#include <cstdlib>

#include "culeak.h"

static void check(cudaError_t error) {
    if (error == cudaSuccess) return;
    fprintf(stderr, "saxpy: %s\n", cudaGetErrorString(error));
    exit(1);
}

__global__ void saxpy(float a, const float *x, float *y, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) y[i] += a * x[i];
}

static void run_step(int count) {
    float *x, *y;
    check(cudaMalloc(&x, count * sizeof(float)));
    check(cudaMalloc(&y, count * sizeof(float)));
    check(cudaMemset(x, 0, count * sizeof(float)));
    check(cudaMemset(y, 0, count * sizeof(float)));
    saxpy<<<count / 256, 256>>>(2, x, y, count);
    check(cudaDeviceSynchronize());
    check(cudaFree(x));
}

int main() {
    for (int step = 0; step < 20; step++) {
        run_step(1 << 18);
        culeak_mark("step"); /* Optional: it names the cycle in the report. */
    }
    puts("20 steps done");
    return 0;
}
