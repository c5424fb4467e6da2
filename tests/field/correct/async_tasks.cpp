// Tasks share trees through shared_ptr and weak_ptr, and some throw. A singleton is never destroyed.
// run => passes clear entries=5
#include <atomic>
#include <cstdio>
#include <future>
#include <memory>
#include <stdexcept>
#include <vector>

struct Counters {
    std::atomic<long> nodes{0}, failures{0};

    static Counters &get() {
        static Counters *counters = new Counters;
        return *counters;
    }
};

struct Node {
    std::weak_ptr<Node> parent;
    std::vector<std::shared_ptr<Node>> children;
};

static std::shared_ptr<Node> grow(int depth) {
    auto node = std::make_shared<Node>();
    for (int i = 0; depth > 0 && i < 3; i++) {
        node->children.push_back(grow(depth - 1));
        node->children.back()->parent = node;
    }
    Counters::get().nodes++;
    return node;
}

int main() {
    for (int round = 0; round < 60; round++) {
        std::vector<std::future<std::shared_ptr<Node>>> tasks(3);
        for (auto &task : tasks)
            task = std::async(std::launch::async, [round] {
                auto tree = grow(6);
                if (round % 7 == 0) throw std::runtime_error("the tree was refused");
                return tree;
            });
        for (auto &task : tasks) {
            try {
                task.get();
            } catch (const std::runtime_error &) {
                Counters::get().failures++;
            }
        }
    }
    std::printf("%ld nodes, %ld failures\n", Counters::get().nodes.load(), Counters::get().failures.load());
}
