// An index is built from STL containers, queried for a while, and destroyed by its owner.
// run => passes clear entries=5
#include <algorithm>
#include <iostream>
#include <iterator>
#include <map>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <vector>

class Index {
  public:
    void add(int document, const std::string &word) { postings[word].insert(document); }

    std::vector<int> with_both(const std::string &first, const std::string &second) const {
        std::vector<int> found;
        auto a = postings.find(first), b = postings.find(second);
        if (a != postings.end() && b != postings.end())
            std::set_intersection(a->second.begin(), a->second.end(), b->second.begin(), b->second.end(),
                                  std::back_inserter(found));
        return found;
    }

  private:
    std::map<std::string, std::set<int>> postings;
};

int main() {
    std::mt19937 random(1);
    auto word = [&] { return "a rather long word " + std::to_string(random() % 2000); };
    auto index = std::make_unique<Index>();
    for (int document = 0; document < 2000; document++)
        for (int i = 0; i < 80; i++) index->add(document, word());
    std::size_t hits = 0;
    for (int query = 0; query < 40000; query++) hits += index->with_both(word(), word()).size();
    std::cout << hits << '\n';
}
