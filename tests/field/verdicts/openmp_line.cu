// One line leaks on six threads: one mistake, one entry.
// needs: gpu
// link: -Xcompiler -fopenmp
// run => fails here entries=1 mib=71..73
__global__ void k(char *p) { p[0] = 1; }
int main() {
    for (int step = 0; step < 12; step++) {
#pragma omp parallel num_threads(6)
        {
            char *p;
            cudaMalloc(&p, 1 << 20); // HERE
            k<<<1, 1>>>(p);
            cudaDeviceSynchronize();
        }
    }
}
