/* The figures of the trend's fit. A share is of the series' span on the work clock, unless it says otherwise.
 */
#pragma once

/* Caches and pools fill in the first part of a run, so neither the rate nor the regression counts it. */
#define TREND_WARM_UP_SHARE 0.25

/* A series that never falls. A step is a point that is higher than the one before. */

/* Fewer steps than this may be stages of set-up. */
#define TREND_MIN_STEPS 4
/* A series has stopped if it was flat for this last share, however rare its steps were. */
#define TREND_LONG_PAUSE_SHARE 0.25
/* A shorter pause will do if it is so many times the longest wait for a step. Random steps seldom wait that
 * long. */
#define TREND_PAUSE_OVER_WAIT_FACTOR 3.0
/* But not one below this share, which may be only the program's last piece of other work. */
#define TREND_SHORT_PAUSE_SHARE 0.125

/* One block that grows geometrically, as a vector's does. */

/* Vectors grow by 1.5 or 2 times, and rounding takes a little off that. */
#define TREND_GEOMETRIC_STEP_FACTOR 1.4
/* Three doublings. A buffer that is fitted to its largest input seldom grows so much. */
#define TREND_GEOMETRIC_TOTAL_FACTOR 8.0
/* So much growth is evidence itself, and such steps are rare, so one fewer will do. */
#define TREND_MIN_GEOMETRIC_STEPS 3
/* A larger step is one large request, and does not tell how long the block takes to fill. */
#define TREND_GEOMETRIC_MAX_FACTOR 2.0
/* The next step may be this much later than steady filling predicts, since samples see each step late. */
#define TREND_GEOMETRIC_SLACK_FACTOR 1.1
/* The last wait predicts the next too, and exposes a burst. It is a single measure, so it gets more slack. */
#define TREND_LAST_WAIT_SLACK_FACTOR 2.0

/* A cache that saturates: what the last quarter gains, as a share of what each earlier one did. */

/* With fewer steps than three to a quarter, the quarters differ by chance. */
#define TREND_MIN_STEPS_TO_DIE_AWAY 12
/* Steps at random are uneven, but seldom fall to a third of their first pace. */
#define TREND_DYING_SHARE_OF_FIRST 0.33
/* A warm-up and then one burst must not hide a steady rise. */
#define TREND_DYING_SHARE_OF_SECOND 0.5
/* Nor must a warm-up that lasts into the second quarter: the pace has to be falling still. */
#define TREND_DYING_SHARE_OF_THIRD 0.85

/* A series that also falls. An error is the standard error of a slope. */

/* After the warm-up, a slope of fewer errors is not even worth a doubt: noise often has one. */
#define TREND_MIN_SLOPE_ERRORS 5.0
/* The late part begins here, past a pile that filled in the first half. */
#define TREND_LATE_SHARE 0.55
/* It has fewer points, so its slope need only stand a little above its noise. */
#define TREND_MIN_LATE_SLOPE_ERRORS 1.5
/* With less than this share of the whole slope, it is the tail of a rise that is ending. */
#define TREND_MIN_LATE_SLOPE_SHARE 0.35
/* The last part begins here, past a pile that filled in the first two thirds. */
#define TREND_LAST_SHARE 0.72
/* It has too few points to prove a rise, so it only refutes one: if even with so many errors added, its slope
 * is below this share of the whole. */
#define TREND_LAST_SLOPE_ERRORS 2.0
#define TREND_MIN_LAST_SLOPE_SHARE 0.4
/* The floor is compared between two parts that are each long enough to hold a tooth of a sawtooth: from the
 * warm-up to the first of these, and from the second to the end. */
#define TREND_EARLY_FLOOR_END_SHARE 0.6
#define TREND_LATE_FLOOR_SHARE 0.75
/* A series that is below its start after this share is only climbing back from a dip. */
#define TREND_RECOVERED_SHARE 0.4
/* The start is noisy too, so below means by more than so many errors add up to over the span. */
#define TREND_DIP_ERRORS 3.0
/* A rise of so many times its deepest fall is no accident, however few its points. */
#define TREND_RISE_OVER_FALL_FACTOR 20.0
/* Any other is doubtful unless it is as unlikely as so many standard deviations, or 1 in 10 million. A
 * program can have thousands of noisy sites, and one false alarm among them spoils its report. */
#define TREND_CERTAIN_SIGMAS 5.2
/* With a handful of points that would take hundreds of errors, which no real rise has. So many are enough. */
#define TREND_AMPLE_SLOPE_ERRORS 20.0
