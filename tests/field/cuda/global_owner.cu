// `frees` is correct: a global's destructor calls cudaFree, after cudart has shut down. `drops` loses
// the buffer
// while main runs.
// needs: gpu
// run frees => passes clear
// run drops => fails here
#include <memory>
struct Buffer {
    void *p;
    Buffer() {
        cudaMalloc(&p, 8 << 20); // HERE
    }
    ~Buffer() { cudaFree(p); }
};
std::unique_ptr<Buffer> workspace;
int main(int, char **argv) {
    workspace = std::make_unique<Buffer>(); // HERE
    if (argv[1][0] == 'd') workspace.release();
}
