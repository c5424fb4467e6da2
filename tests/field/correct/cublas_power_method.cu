// The power method with cuBLAS: with one handle for the whole run, or a new one for each matrix.
// needs: gpu
// link: -lcublas
// run shared => passes clear entries=5
// run each => passes clear entries=5
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cublas_v2.h>
#include <vector>

#define CHECK(call) ((call) == 0 ? (void)0 : (fprintf(stderr, "%s failed\n", #call), exit(1)))

static float largest_eigenvalue(cublasHandle_t blas, const std::vector<float> &matrix, int n) {
    float *a, *square, *x, *y, one = 1, zero = 0, norm = 0;
    CHECK(cudaMalloc(&a, sizeof(float) * n * n));
    CHECK(cudaMalloc(&square, sizeof(float) * n * n));
    CHECK(cudaMalloc(&x, sizeof(float) * n));
    CHECK(cudaMalloc(&y, sizeof(float) * n));
    CHECK(cublasSetMatrix(n, n, sizeof(float), matrix.data(), n, a, n));
    CHECK(cublasSetVector(n, sizeof(float), matrix.data(), 1, x, 1));
    CHECK(cublasSgemm(blas, CUBLAS_OP_T, CUBLAS_OP_N, n, n, n, &one, a, n, a, n, &zero, square, n));
    for (int i = 0; i < 30; i++) {
        CHECK(cublasSgemv(blas, CUBLAS_OP_N, n, n, &one, square, n, x, 1, &zero, y, 1));
        CHECK(cublasSnrm2(blas, n, y, 1, &norm));
        float inverse = 1 / norm;
        CHECK(cublasSscal(blas, n, &inverse, y, 1));
        std::swap(x, y);
    }
    for (float *buffer : {a, square, x, y}) CHECK(cudaFree(buffer));
    return norm;
}

int main(int, char **argv) {
    const int n = 512;
    const bool shared = !strcmp(argv[1], "shared");
    std::vector<float> matrix(n * n);
    cublasHandle_t blas;
    if (shared) CHECK(cublasCreate(&blas));
    for (int round = 0; round < 40; round++) {
        for (float &value : matrix) value = rand() / (float)RAND_MAX;
        if (!shared) CHECK(cublasCreate(&blas));
        float value = largest_eigenvalue(blas, matrix, n);
        if (!shared) CHECK(cublasDestroy(blas));
        if (round % 10 == 0) printf("%g\n", value);
    }
    if (shared) CHECK(cublasDestroy(blas));
}
