// A cycle of shared_ptr whose objects come from new, and not from make_shared.
// run => fails 'says=cycle of shared_ptr' not=delete
#include <memory>
struct Node {
    std::shared_ptr<Node> other;
};
int main() {
    for (int i = 0; i < 30; i++) {
        std::shared_ptr<Node> node(new Node);
        node->other = node;
    }
}
