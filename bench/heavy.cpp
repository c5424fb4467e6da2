/* Work for the compiler: standard containers instantiated for COPIES distinct types.
 * usage: g++ -O2 -S -DCOPIES=N heavy.cpp */
#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#ifndef COPIES
#define COPIES 1
#endif

template <int N> struct Record {
    std::string name;
    int values[N + 1];
    bool operator<(const Record &other) const { return name < other.name; }
};

template <int N> size_t index_names(const std::vector<std::string> &names) {
    std::vector<Record<N>> records;
    records.reserve(names.size());
    for (const auto &name : names) records.push_back({name, {N}});
    std::stable_sort(records.begin(), records.end());
    std::map<Record<N>, int> counts;
    std::unordered_map<std::string, std::shared_ptr<Record<N>>> by_name;
    for (const auto &record : records) {
        counts[record]++;
        by_name[record.name] = std::make_shared<Record<N>>(record);
    }
    return counts.size() + by_name.size();
}

template <int... N>
size_t index_each(const std::vector<std::string> &names, std::integer_sequence<int, N...>) {
    return (index_names<N>(names) + ...);
}

size_t index_all(const std::vector<std::string> &names) {
    return index_each(names, std::make_integer_sequence<int, COPIES>());
}
