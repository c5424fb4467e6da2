/* relay CASE CYCLES mark|time: buffers that are reallocated from several lines, and their look-alikes. */
#include <string>
#include <utility>

#include "culeak.h"
#include "host.h"

static uint64_t seed = 1;
static void *volatile buffer, *volatile scratch[64];

static NOINLINE void append_lines(std::string &text) {
    text.append(130, 'a');
    text.append(310, 'b');
    text.append(570, 'c');
    text.append(14, 'd');
}

static NOINLINE void resize_somewhere(size_t size) {
    switch (random_below(&seed, 3)) {
    case 0:
        buffer = realloc(buffer, size);
        __asm__ volatile("# 0");
        break;
    case 1:
        buffer = realloc(buffer, size);
        __asm__ volatile("# 1");
        break;
    default:
        buffer = realloc(buffer, size);
        __asm__ volatile("# 2");
        break;
    }
}

static NOINLINE void resize_often(size_t size) { buffer = realloc(buffer, size); }

static NOINLINE void resize_seldom(size_t size) {
    buffer = realloc(buffer, size);
    __asm__ volatile("# seldom");
}

/* One line holds the buffer in most samples, and so seems to rise by itself. */
static void resize_unevenly(size_t cycle, size_t cycles, void (*last)(size_t)) {
    (cycle == cycles ? last : random_below(&seed, 5) ? resize_often : resize_seldom)(cycle * 1024);
}

/* After the marks, the busier line goes on to keep more than the buffer ever held. The counter is volatile so
 * that the compiler keeps one call, and so one site. */
static void resize_then_hoard(size_t cycles) {
    for (volatile size_t cycle = 1; cycle <= cycles + std::size(scratch); cycle = cycle + 1) {
        if (cycle > cycles) scratch[cycle - cycles - 1] = std::exchange(buffer, nullptr);
        bool is_seldom = cycle == cycles || (cycle < cycles && !random_below(&seed, 5));
        void (*volatile resize)(size_t) = is_seldom ? resize_seldom : resize_often;
        resize(cycle * 1024);
        if (cycle <= cycles) culeak_mark("request");
    }
}

/* Many sites, each now and then holding a block of any size. */
template <size_t SITE> static NOINLINE void flicker_at() {
    free(scratch[SITE]);
    scratch[SITE] = random_below(&seed, 2 + SITE) ? nullptr : malloc(5000 + random_below(&seed, 60000));
}

template <size_t... SITES> static void flicker(std::index_sequence<SITES...> /*sites*/) {
    (flicker_at<SITES>(), ...);
}

/* Each stage of a job makes its own scratch space afresh in every cycle. */
template <size_t BYTES> static NOINLINE void stage() { buffer = malloc(BYTES); }

static void run_stage(size_t number) {
    static void (*const stages[])() = {stage<8 << 10>, stage<64 << 10>, stage<256 << 10>, stage<1 << 20>};
    free(buffer);
    stages[number]();
}

/* The pause lets the last reallocation be sampled only after the steps. */
static void work_briefly() {
    for (int step = 0; step < 20; step++) culeak_mark("step");
    usleep(200000);
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    REQUIRE(argc == 4);
    size_t cycles = atoi(argv[2]);
    seed = cycles;
    if (is_case("then-hoards")) {
        resize_then_hoard(cycles);
        return 0;
    }
    std::string text;
    for (size_t cycle = 1; cycle <= cycles; cycle++) {
        if (is_case("string") || is_case("capped-string")) append_lines(text);
        if (is_case("capped-string") && cycle % (cycles / 10) == 0) text.clear();
        if (is_case("realloc") || is_case("load-then-work") || is_case("work-then-load"))
            resize_somewhere(cycle * 1024);
        if (is_case("load-then-work") && cycle == cycles) work_briefly();
        if (is_case("work-then-load") && cycle == 10) work_briefly();
        if (is_case("ends-often")) resize_unevenly(cycle, cycles, resize_often);
        if (is_case("ends-seldom")) resize_unevenly(cycle, cycles, resize_seldom);
        if (is_case("capped-realloc")) resize_somewhere((cycle < cycles / 3 ? cycle : cycles / 3) * 1024);
        if (is_case("any-size")) resize_somewhere(5000 + random_below(&seed, 60000));
        if (is_case("stages")) run_stage((cycle - 1) * 4 / cycles);
        if (is_case("flicker")) flicker(std::make_index_sequence<64>());
        if (strcmp(argv[3], "mark") == 0)
            culeak_mark("request");
        else
            usleep(10000);
    }
    return 0;
}
