// cuRAND makes noise, and cuFFT takes its spectrum with a plan that lasts for one clip.
// needs: gpu
// link: -lcufft -lcurand
// run => passes clear entries=5
#include <cstdio>
#include <cstdlib>
#include <cufft.h>
#include <curand.h>

#define CHECK(call) ((call) == 0 ? (void)0 : (fprintf(stderr, "%s failed\n", #call), exit(1)))

int main() {
    const int lengths[] = {1024, 4096, 6000, 16384}, channels = 16;
    curandGenerator_t noise;
    CHECK(curandCreateGenerator(&noise, CURAND_RNG_PSEUDO_DEFAULT));
    double sum = 0;
    for (int clip = 0; clip < 80; clip++) {
        int length = lengths[clip % 4];
        float *samples;
        cufftComplex *spectrum, first;
        cufftHandle plan;
        CHECK(cudaMalloc(&samples, sizeof *samples * length * channels));
        CHECK(cudaMalloc(&spectrum, sizeof *spectrum * (length / 2 + 1) * channels));
        CHECK(cufftPlan1d(&plan, length, CUFFT_R2C, channels));
        CHECK(curandGenerateNormal(noise, samples, length * channels, 0, 1));
        CHECK(cufftExecR2C(plan, samples, spectrum));
        CHECK(cudaMemcpy(&first, spectrum, sizeof first, cudaMemcpyDeviceToHost));
        sum += first.x;
        CHECK(cufftDestroy(plan));
        CHECK(cudaFree(spectrum));
        CHECK(cudaFree(samples));
    }
    CHECK(curandDestroyGenerator(noise));
    printf("%g\n", sum);
}
