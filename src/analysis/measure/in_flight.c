#include "analysis/measure/in_flight.h"

#include <math.h>

#include "analysis/thresholds.h"

/* The count that most points have, if there is one: Boyer and Moore's vote. */
static double usual_count(const struct trend_point *points, size_t count) {
    double usual = 0;
    for (size_t i = 0, votes = 0; i < count; i++) {
        if (!votes) usual = points[i].count;
        votes = points[i].count == usual ? votes + 1 : votes - 1;
    }
    return usual;
}

/* The first point has the usual count. */
static bool only_grows(const struct trend_point *points, size_t count) {
    const struct trend_point *settled = points;
    size_t caught = 0, sizes = 1;
    bool ever_falls = false;
    for (const struct trend_point *point = points + 1; point < points + count; point++) {
        ever_falls |= point->count < point[-1].count;
        if (point->count != settled->count) {
            if (fabs(point->count - settled->count) > 1) return false;
            caught++;
            continue;
        }
        if (point->bytes < settled->bytes) return false;
        sizes += point->bytes > settled->bytes;
        settled = point;
    }
    /* A few scratch blocks of random sizes can come in order by chance. */
    bool is_evidence = sizes >= MIN_CYCLES ? caught * 2 < count : sizes > 1 && caught * 10 <= count;
    return ever_falls && is_evidence;
}

void in_flight_mend(struct trend_point *points, size_t count, size_t followed, double final_count) {
    size_t first = 0;
    while (first < count && points[first].count <= 0) first++;
    double usual = usual_count(points + first, count - first);
    if (usual <= 0) return;
    while (points[first].count != usual) first++;
    /* A release for good is no replacement. */
    if (final_count != usual)
        while (count > followed && points[count - 1].count < usual) count--;
    size_t settled = count;
    while (points[settled - 1].count != usual) settled--;
    if (count - settled > IN_FLIGHT_MAX_SAMPLES) count = settled;
    if (!only_grows(points + first, count - first)) return;
    for (size_t i = first + 1; i < count; i++) {
        if (points[i].count == usual) continue;
        points[i].count = usual;
        points[i].bytes = points[i - 1].bytes;
    }
}
