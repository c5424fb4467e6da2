/* The trend on seeded generated series, sampled as the agent samples them. It prints the rates in
 * docs/growth.md. */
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

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(misses_and_false_alarms_are_rare),
                                       cmocka_unit_test(a_steady_rate_is_exact_from_eight_cycles)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
