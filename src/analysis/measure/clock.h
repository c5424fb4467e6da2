/* A process's work clock: its marks and steps, else its kernel launches, else its processor time.
 *
 * A stretch is the samples over which one of those ran, each with the clock's reading. Waiting does not
 * advance any of them, what comes before a clock's first tick takes no time on it, and all end where shutdown
 * begins.
 *
 * If much work follows a clock's last tick, the next clock takes over there, in a stretch called a sequel. It
 * can show growth that the marks never saw. It never excuses growth that they did see. */
#pragma once

#include "analysis/measure/trend.h"
#include "model/capture.h"

enum clock { CLOCK_MARKS, CLOCK_LAUNCHES, CLOCK_PROCESSOR };

struct stretch {
    enum clock clock;
    const struct series *series; /* For marks: each name has a stretch, so that a rate is per such cycle. */
    bool is_sequel;
    size_t count;
    const struct sample *samples[TREND_MAX_POINTS];
    double readings[TREND_MAX_POINTS];

    /* For launches and processor time. `closing` is the first sample at or after the end, or NULL. */
    double first_reading, last_reading;
    int64_t start_ns, end_ns;
    const struct sample *closing;
    int64_t newest_work_ns; /* For processor time: when the last worker was forked, or the last site began
                               that then kept on allocating. */
};
typedef ARRAY(struct stretch) stretch_array;

/* In the order of the clocks. Series of loads and contexts, and those of too few marks, are among them but
 * are no clock: what a load leaves behind is measured per load, whatever else goes on. */
stretch_array clock_stretches(struct arena *arena, const struct process *process, int64_t last_worker_ns);

bool stretch_is_work(const struct stretch *stretch);

/* The clock's reading at a timed sample; negative if that lies outside the stretch. */
double stretch_reading_at(const struct process *process, const struct stretch *stretch,
                          const struct sample *timed);

/* The same stretch of launches, with the samples that one site took at its own allocations. */
struct stretch stretch_of_beats(const struct process *process, const struct stretch *launches,
                                const struct series *beats);

/* A sample that has the reading of the one before it takes its place. */
void stretch_add(struct stretch *stretch, const struct sample *sample, double reading);
