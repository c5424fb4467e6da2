// NPP 13.0.1 really leaks streams here for each thread, about 0.9 GiB in all.
// needs: gpu
// link: -lnppidei -lnppc
// run => passes unclear line says=stream
// run aligned => passes clear
#include <cuda_runtime.h>
#include <npp.h>
#include <thread>
#include <unistd.h>
int main(int argc, char **) {
    Npp8u *in;
    Npp32f *out;
    cudaMalloc(&in, 1008 * 512);
    cudaMalloc(&out, 4032 * 512);
    cudaDeviceProp p;
    cudaGetDeviceProperties(&p, 0);
    NppStreamContext c = {0,
                          0,
                          p.multiProcessorCount,
                          p.maxThreadsPerMultiProcessor,
                          p.maxThreadsPerBlock,
                          p.sharedMemPerBlock,
                          p.major,
                          p.minor,
                          0};
    for (int i = 0; i < 600; i++) {
        std::thread([&] {
            nppiConvert_8u32f_C1R_Ctx(in, 1008, out, 4032, {argc > 1 ? 1008 : 1001, 512}, c); // HERE
            cudaDeviceSynchronize();
        }).join();
        usleep(5000);
    }
    cudaFree(in);
    cudaFree(out);
}
