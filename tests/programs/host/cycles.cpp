// Each case loses one structure. Some hold themselves, and some only look as if they did.
#include <list>
#include <map>
#include <memory>
#include <string>

#include "host.h"

namespace {

struct Node {
    std::shared_ptr<Node> peer;
};

struct Containers {
    std::list<int> empty;
    std::string small = "small";
    std::map<int, int> map{{1, 2}, {3, 4}};
};

void link_ring(const std::shared_ptr<Node> &first, const std::shared_ptr<Node> &second) {
    first->peer = second;
    second->peer = first;
}

NOINLINE void lose() {
    auto shared = std::make_shared<Node>();
    std::shared_ptr<Node> separate(new Node);
    if (is_case("pair")) link_ring(shared, std::make_shared<Node>());
    if (is_case("self")) link_ring(shared, shared);
    if (is_case("separate_self")) link_ring(separate, separate);
    if (is_case("chain")) use(new Node{shared});
    if (is_case("containers")) use(new Containers);
}

} // namespace

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    lose();
    scrub_stack();
}
