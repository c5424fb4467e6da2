// The figures are true at the end of a short run: 2 GiB, and the context.
// needs: gpu
// run 0 => passes 'says=GPU.* 2\.[45]\d* GiB' 'not=container|GPU 0 B'
#include <cstdlib>
#include <cuda_runtime.h>
#include <unistd.h>
void *kept;
int main(int, char **v) {
    cudaFree(0);
    usleep(1000 * atoi(v[1]));
    cudaMalloc(&kept, 2ull << 30);
}
