// Four threads each copy and compute on a stream, with pinned buffers, events and stream-ordered memory.
// needs: gpu
// run => passes clear entries=5
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#define CHECK(call) ((call) == cudaSuccess ? (void)0 : (fprintf(stderr, "%s failed\n", #call), exit(1)))

constexpr int count = 1 << 20;

__global__ void brighten(float *pixels) { pixels[blockIdx.x * blockDim.x + threadIdx.x] += 1; }

static void work() {
    cudaStream_t stream;
    float *host;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaMallocHost(&host, count * sizeof *host));
    for (int i = 0; i < count; i++) host[i] = 0;
    for (int chunk = 0; chunk < 500; chunk++) {
        float *device;
        cudaEvent_t done;
        CHECK(cudaEventCreateWithFlags(&done, cudaEventDisableTiming));
        CHECK(cudaMallocAsync(&device, count * sizeof *device, stream));
        CHECK(cudaMemcpyAsync(device, host, count * sizeof *host, cudaMemcpyHostToDevice, stream));
        brighten<<<count / 256, 256, 0, stream>>>(device);
        CHECK(cudaMemcpyAsync(host, device, count * sizeof *host, cudaMemcpyDeviceToHost, stream));
        CHECK(cudaFreeAsync(device, stream));
        CHECK(cudaEventRecord(done, stream));
        CHECK(cudaEventSynchronize(done));
        CHECK(cudaEventDestroy(done));
    }
    printf("%g\n", host[0]);
    CHECK(cudaFreeHost(host));
    CHECK(cudaStreamDestroy(stream));
}

int main() {
    std::vector<std::thread> workers;
    for (int i = 0; i < 4; i++) workers.emplace_back(work);
    for (auto &worker : workers) worker.join();
}
