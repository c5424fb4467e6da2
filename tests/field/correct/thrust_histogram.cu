// Thrust sorts and counts batches of several sizes, with temporary storage in each call.
// needs: gpu
// run => passes clear entries=5
#include <cstdio>
#include <random>
#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/reduce.h>
#include <thrust/sort.h>

static int commonest_count(const thrust::host_vector<int> &batch) {
    thrust::device_vector<int> values = batch, ones(batch.size(), 1), keys(1000), counts(1000);
    thrust::sort(values.begin(), values.end());
    auto ends =
        thrust::reduce_by_key(values.begin(), values.end(), ones.begin(), keys.begin(), counts.begin());
    thrust::sort(counts.begin(), ends.second);
    return *(ends.second - 1);
}

int main() {
    std::mt19937 random(1);
    long total = 0;
    for (int round = 0; round < 100; round++) {
        thrust::host_vector<int> batch(50000 + random() % 100000);
        for (int &value : batch) value = random() % 1000;
        total += commonest_count(batch);
    }
    printf("%ld\n", total);
}
