// A shared_ptr cycle loses 16 MiB of GPU memory in each round. The rate is that of the GPU memory, and
// `delete` is no cure.
// needs: gpu
// run => fails entries=1 'first=\+16 MiB per' says=cycle 'not=with delete'
#include <memory>
#include <unistd.h>
__global__ void k(char *p) { p[0] = 1; }
struct Node {
    char *d;
    std::shared_ptr<Node> peer;
    Node() { cudaMalloc(&d, 8 << 20); }
    ~Node() { cudaFree(d); }
};
int main() {
    for (int i = 0; i < 60; i++) {
        auto a = std::make_shared<Node>();
        a->peer = std::make_shared<Node>();
        a->peer->peer = a;
        k<<<1, 1>>>(a->d);
        usleep(10000);
    }
}
