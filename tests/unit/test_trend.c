/* The trend on seeded generated series, sampled as the agent samples them. It prints the rates in
 * tests/README.md. */
#include <fenv.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "agent/ledger.h"
#include "analysis/measure/trend.h"
#include "analysis/thresholds.h"

enum { KEPT_SAMPLES = 48, BLOCK_BYTES = 64, CHURN_SLOTS = 32 };

struct trial {
    int series;
    double fewest_cycles, most_cycles;
};

/* A program can have thousands of noisy sites, so a rate of false alarms must be known to many places. */
static const struct trial long_runs = {2000, 40, 5000}, short_runs = {40000, 8, 48};

/* `a` and `b` are drawn from 0 to 1 for each series. */
struct run {
    double cycles, a, b, state;
    double slots[CHURN_SLOTS];
};

static double uniform(void) { return drand48(); }
static double between(double low, double high, double share) { return low + (high - low) * share; }

static double steady(struct run *run, double x) { return x * ceil(run->a * 5); }
static double occasional(struct run *run, double x) {
    return 1 + floor(x / ceil(between(1, run->cycles / 10, run->a)));
}
static double at_random(struct run *run, double x) {
    return 1 + (run->state += uniform() < between(0.3, 0.9, run->a));
}
static double after_warm_up(struct run *run, double x) {
    return x + 20 * fmin(x, run->cycles * between(0.05, 0.4, run->a));
}
static double doubling(struct run *run, double x) { return -exp2(ceil(log2(x * ceil(run->a * 8)))); }
static double under_noise(struct run *run, double x) {
    return 1000 + 100 * uniform() + between(200, 1000, run->a) * x / run->cycles;
}
static double under_sawtooth(struct run *run, double x) {
    return 1 + 100 * fmod(x / between(3, run->cycles / 6, run->b), 1) +
           between(300, 1000, run->a) * x / run->cycles;
}

static double flat(struct run *run, double x) { return 10; }
static double fills(struct run *run, double x) {
    return fmin(x, ceil(run->cycles * between(0.02, 0.72, run->a)));
}
static double saturates(struct run *run, double x) {
    return ceil(1000 * (1 - exp(-x / (run->cycles * between(0.02, 0.3, run->a)))));
}
static double doubles_in_a_burst(struct run *run, double x) {
    double share = x / run->cycles - between(0.4, 0.55, run->a);
    return -exp2(floor(fmin(fmax(share * 25, 0), 4)));
}
static double noise(struct run *run, double x) { return 1000 + 100 * uniform(); }
static double wanders(struct run *run, double x) {
    return 1000 + (run->state = run->state * between(0.5, 0.9, run->a) + 100 * (uniform() - 0.5));
}
static double sawtooth(struct run *run, double x) {
    return 1 + fmod(x, ceil(between(2, run->cycles / 2.5, run->a)));
}
static double fills_noisily(struct run *run, double x) {
    return 1 + 30 * uniform() + 1000 * fmin(x / (run->cycles * between(0.02, 0.65, run->a)), 1);
}

/* A few blocks of very different sizes, some of which are replaced in each cycle. */
static double churn(struct run *run, double x) {
    double size = 0;
    for (int i = 0; i < CHURN_SLOTS; i++) {
        if (x == 1 || uniform() < between(0.5, 1, run->b))
            run->slots[i] = uniform() < between(2, 10, run->a) / CHURN_SLOTS ? exp2(uniform() * 6) : 0;
        size += run->slots[i];
    }
    return size;
}
static double jitters(struct run *run, double x) { return 100 * x + 120 * (uniform() < 0.1); }
static double under_churn(struct run *run, double x) { return churn(run, x) + 40 * x; }

/* A negative figure stands for one block of that size. */
static enum trend judge(double (*shape)(struct run *, double), const struct trial *trial) {
    struct run run = {.cycles =
                          floor(exp(between(log(trial->fewest_cycles), log(trial->most_cycles), uniform())))};
    run.a = uniform(), run.b = uniform();
    struct trend_point points[TREND_MAX_POINTS];
    size_t count = 0;
    uint64_t next = 1, next_part = 0;
    for (uint64_t cycle = 1; cycle <= (uint64_t)run.cycles; cycle++) {
        double blocks = floor(shape(&run, (double)cycle));
        uint64_t part = cycle * KEPT_SAMPLES / ((uint64_t)run.cycles + 1);
        if (cycle < next) continue;
        next = ledger_next_sample(cycle);
        if (part < next_part) continue;
        next_part = part + 1;
        points[count++] = (struct trend_point){(double)cycle, (double)cycle, blocks < 0 ? 1 : blocks,
                                               fabs(blocks) * BLOCK_BYTES};
    }
    struct trend_fit fit = trend_fit(points, count, MIN_CYCLES - 1);
    return fit.is_doubtful ? TREND_UNKNOWN : fit.trend;
}

static void misses_and_false_alarms_are_rare(void **state) {
#define SHAPE(function, trial, rises, limit)                                                                 \
    { #function, function, &(trial), rises, limit }
    static const struct {
        const char *name;
        double (*shape)(struct run *, double);
        const struct trial *trial;
        bool rises;
        double limit_percent;
    } shapes[] = {
        SHAPE(steady, long_runs, true, 0),
        SHAPE(occasional, long_runs, true, 0),
        SHAPE(at_random, long_runs, true, 2),
        SHAPE(after_warm_up, long_runs, true, 0),
        SHAPE(doubling, long_runs, true, 1),
        SHAPE(under_noise, long_runs, true, 5),
        SHAPE(under_sawtooth, long_runs, true, 5),
        SHAPE(flat, long_runs, false, 0),
        SHAPE(fills, long_runs, false, 0),
        SHAPE(saturates, long_runs, false, 0),
        SHAPE(noise, long_runs, false, 0.1),
        SHAPE(wanders, long_runs, false, 2),
        SHAPE(sawtooth, long_runs, false, 0.5),
        SHAPE(fills_noisily, long_runs, false, 0.5),
        SHAPE(doubles_in_a_burst, long_runs, false, 1),
        SHAPE(jitters, short_runs, true, 1),
        SHAPE(under_noise, short_runs, true, 23),
        SHAPE(under_churn, short_runs, true, 41),
        SHAPE(noise, short_runs, false, 0.005),
        SHAPE(churn, short_runs, false, 0.02),
        SHAPE(wanders, short_runs, false, 0.3),
    };
    int failures = 0;
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        const struct trial *trial = shapes[i].trial;
        int wrong = 0, unknown = 0;
        srand48((long)i);
        for (int series = 0; series < trial->series; series++) {
            enum trend trend = judge(shapes[i].shape, trial);
            wrong += (trend == TREND_RISING) != shapes[i].rises;
            unknown += trend == TREND_UNKNOWN;
        }
        double percent = 100.0 * wrong / trial->series;
        printf("%-18s %-5s %-11s %7.3f%%  too short to tell %5.2f%%\n", shapes[i].name,
               trial == &long_runs ? "long" : "short", shapes[i].rises ? "missed" : "false alarm", percent,
               100.0 * unknown / trial->series);
        failures += percent > shapes[i].limit_percent;
    }
    assert_int_equal(failures, 0);
}

static void a_steady_rate_is_exact_from_eight_cycles(void **state) {
    struct trend_point points[MIN_CYCLES];
    for (int i = 0; i < MIN_CYCLES; i++)
        points[i] = (struct trend_point){i + 1, i * 0.5, 2 * (i + 1), 5720 * (i + 1)};
    struct trend_fit fit = trend_fit(points, MIN_CYCLES, MIN_CYCLES - 1);
    assert_int_equal(fit.trend, TREND_RISING);
    assert_true(fit.bytes_per_x == 5720 && fit.count_per_x == 2 && fit.bytes_per_second == 11440);
    assert_int_equal(trend_fit(points, MIN_CYCLES - 1, MIN_CYCLES - 1).trend, TREND_UNKNOWN);
}

enum { MAX_EXAMPLE_POINTS = 40 };

/* Each is judged wrongly if one of the fit's clauses is taken out. */
static const struct example {
    const char *name;
    enum trend expected; /* A doubtful rise counts as unknown. */
    size_t count;
    double sizes[MAX_EXAMPLE_POINTS], x[MAX_EXAMPLE_POINTS]; /* Without x, the points lie at 0, 1, 2... */
    bool is_one_block;
} examples[] = {
#define SIZES(...) .count = sizeof((double[]){__VA_ARGS__}) / sizeof(double), .sizes = {__VA_ARGS__}
    /* A pause at the end. */
    {"flat for the last third", TREND_BOUNDED, SIZES(1, 2, 3, 4, 5, 5), .x = {0, 10, 20, 30, 40, 60}},
    {"flat for three of its waits", TREND_BOUNDED, SIZES(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 11),
     .x = {0, 10, 20, 30, 40, 50, 60, 70, 80, 90, 100, 132}},
    {"flat for one of its waits", TREND_RISING, SIZES(1, 2, 3, 4, 5, 5), .x = {0, 10, 20, 30, 40, 50}},
    {"flat for a moment after quick steps", TREND_RISING,
     SIZES(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 25),
     .x = {0,  2,  4,  6,  8,  10, 12, 14, 16, 18, 20, 22, 24,
           26, 28, 30, 32, 34, 36, 38, 40, 42, 44, 46, 48, 54.5}},
    {"three steps", TREND_UNKNOWN, SIZES(1, 1, 2, 2, 3, 3, 4, 4)},
    {"five points", TREND_UNKNOWN, SIZES(1, 2, 3, 4, 5)},

    /* Steps that shrink. */
    {"a cache that saturates", TREND_BOUNDED,
     SIZES(1, 31, 55, 74, 89, 101, 110, 117, 123, 127, 130, 132, 133)},
    {"too few shrinking steps to tell", TREND_RISING, SIZES(1, 41, 61, 71, 76, 78)},
    {"steady, with a burst in the middle", TREND_RISING,
     SIZES(1, 2, 3, 4, 14, 24, 34, 44, 54, 64, 65, 66, 67)},
    {"steady, with a warm-up and a burst", TREND_RISING,
     SIZES(1, 21, 41, 61, 62, 63, 64, 74, 84, 94, 95, 96, 97)},
    {"steady after a long warm-up", TREND_RISING,
     SIZES(1, 21, 41, 61, 81, 101, 121, 122, 123, 124, 125, 126, 127)},

    /* Vectors, and what looks like them. */
    {"a vector about to double again", TREND_RISING, SIZES(1, 2, 4, 8, 16, 16), .x = {1, 2, 4, 8, 16, 32},
     .is_one_block = true},
    {"a vector that is overdue", TREND_BOUNDED, SIZES(1, 2, 4, 8, 16, 16), .x = {1, 2, 4, 8, 16, 40},
     .is_one_block = true},
    {"a vector whose last doubling came early", TREND_RISING, SIZES(1, 2, 4, 8, 16, 16),
     .x = {1, 4, 8, 16, 20, 32}, .is_one_block = true},
    {"a vector that doubled in a burst", TREND_BOUNDED, SIZES(1, 2, 4, 8, 16, 16),
     .x = {0, 20, 21, 22, 23, 29}, .is_one_block = true},
    {"a vector that ended with one large request", TREND_BOUNDED, SIZES(1, 2, 4, 8, 64, 64),
     .x = {1, 2, 4, 8, 16, 40}, .is_one_block = true},
    {"a vector that doubled three times", TREND_RISING, SIZES(1, 2, 4, 8, 8, 8), .x = {1, 2, 4, 8, 9, 10},
     .is_one_block = true},
    {"a block that was enlarged twice", TREND_UNKNOWN, SIZES(1, 1, 4, 4, 16, 16), .x = {1, 2, 4, 6, 8, 10},
     .is_one_block = true},
    {"a vector that was flat for the last quarter", TREND_RISING,
     SIZES(1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 4096),
     .x = {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 6000}, .is_one_block = true},
    {"a pool that added blocks, then held", TREND_BOUNDED, SIZES(1, 2, 4, 8, 16, 16),
     .x = {1, 2, 4, 8, 16, 24}},
    {"a block that grows by equal amounts", TREND_RISING, SIZES(1, 10, 20, 30, 33, 33),
     .x = {0, 10, 20, 30, 40, 48}, .is_one_block = true},
    {"a block that doubled once, then held", TREND_BOUNDED, SIZES(10, 11, 12, 13, 26, 26),
     .x = {0, 4, 8, 12, 16, 24}, .is_one_block = true},
    {"an empty block that is filled once", TREND_BOUNDED, SIZES(0, 0, 0, 0, 0, 0, 0, 9),
     .is_one_block = true},

    /* Series that also fall. */
    {"noise that leans upwards", TREND_BOUNDED, SIZES(23, 24, 22, 27, 25, 25, 27, 27, 26, 28)},
    {"fills, then is noisy", TREND_BOUNDED, SIZES(11, 17, 22, 27, 32, 36, 40, 46, 47, 45, 46, 54, 49)},
    {"fills, then creeps", TREND_BOUNDED, SIZES(10, 8, 32, 40, 50, 61, 72, 80, 85, 87, 86, 89, 91, 92)},
    {"fills late, then holds", TREND_BOUNDED,
     SIZES(10, 16, 20, 25, 30, 35, 40, 45, 50, 56, 60, 65, 66, 66, 65, 66)},
    {"peaks rise, but the floor does not", TREND_BOUNDED,
     SIZES(10, 13, 16, 19, 22, 25, 28, 31, 34, 37, 40, 43, 46, 49, 52, 55, 58, 61, 64, 67, 10, 73, 76, 79, 82,
           85, 88, 91, 94, 97, 10, 103, 106, 109, 112, 115, 118, 121, 124, 127)},
    {"climbs back from a dip", TREND_BOUNDED, SIZES(90, 60, 30, 11, 16, 21, 25, 31, 35, 41, 46, 51)},
    {"climbs back from a dip, on a clock that began long before", TREND_BOUNDED,
     SIZES(90, 60, 30, 11, 16, 21, 25, 31, 35, 41, 46, 51),
     .x = {900, 901, 902, 903, 904, 905, 906, 907, 908, 909, 910, 911}},
    {"rises well past an early dip", TREND_RISING, SIZES(25, 10, 20, 30, 40, 50, 60, 70, 80, 90)},
    {"rises from a start that was high by chance", TREND_RISING,
     SIZES(29, 15, 18, 21, 22, 26, 27, 33, 34, 36, 40, 41, 48, 50, 51, 57)},
    {"rises unevenly, and hardly falls", TREND_RISING, SIZES(10, 9, 200, 330, 380, 520, 560, 700)},
    {"a few points close to a line", TREND_RISING, SIZES(23, 17, 27, 38, 49, 61, 67, 81)},
    {"a few points loosely on a line", TREND_UNKNOWN, SIZES(23, 17, 27, 42, 46, 64, 66, 81)},

    /* A clock that stands still between samples. */
    {"every point at one x", TREND_UNKNOWN, SIZES(1, 2, 3, 4, 5, 6), .x = {7, 7, 7, 7, 7, 7}},
    {"every step at the last x", TREND_RISING, SIZES(1, 2, 3, 4, 5, 6), .x = {0, 10, 10, 10, 10, 10}},
    {"steady, with two points at each x", TREND_RISING, SIZES(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14),
     .x = {0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6}},
    {"most of a late rise at the last x", TREND_RISING,
     SIZES(1, 11, 21, 31, 41, 51, 61, 71, 81, 91, 92, 93, 94, 130),
     .x = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 12}},
    {"noise, all at one x after the start", TREND_BOUNDED, SIZES(9, 1, 5, 4, 7, 9),
     .x = {0, 10, 10, 10, 10, 10}},
};

static struct trend_fit fit_example(const struct example *example) {
    struct trend_point points[MAX_EXAMPLE_POINTS];
    bool has_x = example->x[example->count - 1] > 0;
    for (size_t i = 0; i < example->count; i++) {
        double x = has_x ? example->x[i] : (double)i, size = example->sizes[i];
        points[i] = (struct trend_point){x, x, example->is_one_block ? 1 : size, size};
    }
    return trend_fit(points, example->count, 0);
}

static void each_example_is_judged_rightly_and_nothing_is_divided_by_zero(void **state) {
    int failures = 0;
    for (size_t i = 0; i < sizeof examples / sizeof *examples; i++) {
        feclearexcept(FE_DIVBYZERO | FE_INVALID);
        struct trend_fit fit = fit_example(&examples[i]);
        bool has_divided_by_zero = fetestexcept(FE_DIVBYZERO | FE_INVALID);
        if ((fit.is_doubtful ? TREND_UNKNOWN : fit.trend) == examples[i].expected && !has_divided_by_zero)
            continue;
        print_error("wrong: %s\n", examples[i].name);
        failures++;
    }
    assert_int_equal(failures, 0);
}

static void the_rate_leaves_out_the_warm_up(void **state) {
    struct example stepped = {SIZES(1, 51, 101, 103, 105, 107, 109, 111, 113)};
    struct example noisy = {SIZES(9, 1, 101, 103, 105, 107, 109, 111, 113)};
    assert_float_equal(fit_example(&stepped).bytes_per_x, 2, 1e-6);
    assert_float_equal(fit_example(&noisy).bytes_per_x, 2, 1e-6);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(misses_and_false_alarms_are_rare),
        cmocka_unit_test(a_steady_rate_is_exact_from_eight_cycles),
        cmocka_unit_test(each_example_is_judged_rightly_and_nothing_is_divided_by_zero),
        cmocka_unit_test(the_rate_leaves_out_the_warm_up)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
