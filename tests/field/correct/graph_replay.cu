// A simulation captures a graph for each phase, replays it, and resets the device at last.
// needs: gpu
// run => passes clear entries=5
#include <cstdio>
#include <cstdlib>
#include <vector>

#define CHECK(call) ((call) == cudaSuccess ? (void)0 : (fprintf(stderr, "%s failed\n", #call), exit(1)))

struct Particle {
    float position, speed;
};

__global__ void advance(Particle *particles, float dt) {
    Particle &p = particles[blockIdx.x * blockDim.x + threadIdx.x];
    p.speed -= p.position * dt;
    p.position += p.speed * dt;
}

int main() {
    const int count = 1 << 18;
    Particle *particles;
    cudaStream_t stream;
    CHECK(cudaMalloc(&particles, count * sizeof *particles));
    CHECK(cudaStreamCreate(&stream));
    std::vector<Particle> host(count, Particle{1, 0});
    CHECK(cudaMemcpy(particles, host.data(), count * sizeof *particles, cudaMemcpyHostToDevice));
    for (int phase = 1; phase <= 40; phase++) {
        cudaGraph_t graph;
        cudaGraphExec_t executable;
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        for (int i = 0; i < 10; i++) advance<<<count / 256, 256, 0, stream>>>(particles, 0.01f / phase);
        CHECK(cudaStreamEndCapture(stream, &graph));
        CHECK(cudaGraphInstantiateWithFlags(&executable, graph, 0));
        for (int i = 0; i < 200; i++) CHECK(cudaGraphLaunch(executable, stream));
        CHECK(cudaStreamSynchronize(stream));
        CHECK(cudaGraphExecDestroy(executable));
        CHECK(cudaGraphDestroy(graph));
    }
    CHECK(cudaMemcpy(host.data(), particles, count * sizeof *particles, cudaMemcpyDeviceToHost));
    printf("%g\n", host[0].position);
    CHECK(cudaStreamDestroy(stream));
    CHECK(cudaFree(particles));
    CHECK(cudaDeviceReset());
}
