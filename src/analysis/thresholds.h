/* Every figure that a verdict depends on, with its reason. Those of the trend's fit come last. */
#pragma once

/* What matters. */

/* Caches, tables and buffers of a correct program creep up by less than this as it warms up. */
#define MATTERING_BYTES (1 << 20)
/* A handful of streams, events, modules or threads is set-up. Each may cost far more than it shows. */
#define MATTERING_HANDLES 8
/* A slower rise takes over three hours to gain 256 MiB. */
#define MATTERING_BYTES_PER_SECOND 25e3
/* In a short run, only the user's own code and marks are judged by its pace, and only once it has piled up
 * this much, in many blocks or at this much for each cycle. Less is a list of results. */
#define PILING_BYTES (16 << 10)
#define PILING_BYTES_PER_CYCLE 128
/* With only processor time to go by, a busy loop that is over sooner than this has filled a table, and has no
 * pace. */
#define FILLING_SECONDS 2.0
/* A framework launches kernels to tune them as it compiles, and its own threads keep up to this much for
 * that. */
#define TUNING_BYTES (16 << 20)
#define TUNING_HANDLES 128

/* A program may build a table in an instant and keep it. One of this size, in this many blocks, may as well
 * be the start of a pile. */
#define UNJUDGED_BYTES (64 << 20)
#define UNJUDGED_BLOCKS 256

/* The books. */

/* The driver loads code as it is first needed, tens of MiB of it for one library. */
#define DRIVERS_RISE_BYTES (128 << 20)
/* A figure from outside moves by less than this with the allocator's moods. */
#define REMAINDER_BYTES (32 << 20)
/* In any fork of a Python that has imported PyTorch, one pass of the collector copies up to 90 MiB. */
#define COPIED_BYTES (100 << 20)
/* A server's connections and a loader's shards number dozens. The usual limit is 1,024. */
#define REMAINDER_DESCRIPTORS 128
/* Small blocks bring headers and culeak's own tables with them, up to so many times their size. */
#define OVERHEAD_FACTOR 3.0
/* NVML also counts page tables, and rounds. A request that was misread or missed makes more of a difference.
 */
#define NVML_SLACK_BYTES (16 << 20)
#define NVML_SLACK_SHARE 0.05
/* Memory that is no leak is worth a note from this size on, and if malloc keeps it, from this share of the
 * whole. */
#define SURPRISING_BYTES (64 << 20)
#define SURPRISING_SHARE 0.5

/* A peak is worth avoiding if it is surprising, and this share of the highest. */
#define AVOIDABLE_SHARE 0.25
/* A pile of Python's small objects, or with --sample of small blocks, is known by samples of 128 KiB each.
 * Fewer than 32 can rise by chance. */
#define SAMPLED_BYTES (4 << 20)

/* The work clock. */

/* With fewer marks or launches than this, a warm-up can't be told from growth. */
#define MIN_CYCLES 8
/* Quicker than this, a rise in processor time is a loop that fills something. */
#define MIN_RISE_SECONDS 0.25
/* Start-up, an import or a compilation can allocate steadily for almost this long. */
#define BRIEF_SECONDS 10.0
/* What follows the last mark or launch is a last evaluation or a save, unless it is this share of the work
 * before it or is not brief. */
#define MIN_SEQUEL_SHARE 0.25
/* A pile that stopped or was freed before this share of the work did not grow to the end. */
#define LAST_PART_SHARE 0.875
/* A process is waiting while it uses less than both of these: of a core, and of what it used as its pile
 * rose. */
#define WAITING_SHARE_OF_A_CORE 0.005
#define WAITING_SHARE_OF_WORK 0.25
/* A program that loads something uses at least this share of a core for it. One that serves uses less. */
#define LOADING_SHARE_OF_A_CORE 0.25
/* A rise through so many levels is worth a doubt, though they are too few for a trend. One fewer will do if
 * it gains UNJUDGED_BYTES. */
#define MIN_UNSURE_CYCLES 4

/* Groups. */

/* Sites that rise have only taken memory over if the rest of their line lost this share of their gain. */
#define TAKEN_OVER_SHARE 0.5
/* A line's sum speaks for its sites only if it gains so many times what those that rise alone do. Otherwise
 * one-time steps in the sum would inflate the rate. */
#define SUM_OVER_STEADY_FACTOR 2.0
/* And the sum must gain in each of so many parts of the work, or a few stages that each need more would pass
 * for growth. */
#define STEADY_PARTS 8
/* A site with less than this share of the largest gain does not set the group's iteration. */
#define PACE_SETTER_SHARE 0.125
/* A block that was reallocated fewer times may have been doubling, and counts no iterations. */
#define PACE_SETTER_REALLOCATIONS 64
/* With less than this share of its peak left, a pile has been freed. */
#define FREED_SHARE 0.5
/* A smaller part of a site is only what happened to be in use, and has no share in its growth. */
#define MINOR_PART_SHARE 0.25
/* A library's call ran again if it went on allocating for this many samples after its last loss. One slow
 * call takes fewer. */
#define RAN_AGAIN_SAMPLES 8

/* A buffer that passes from site to site. */

/* Small blocks are so many that they would form chains by chance. */
#define RELAY_MIN_BYTES 4096
/* So would short-lived ones: a chain needs this many samples and allocations for each of its sites. */
#define RELAY_SAMPLES_PER_SITE 3
#define RELAY_ALLOCATIONS_PER_SITE 2
/* How many samples in a row may catch a buffer while it is being replaced. */
#define IN_FLIGHT_MAX_SAMPLES 4

/* The trend's fit. A share is of the series' span on the work clock, unless it says otherwise. */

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
/* Steps are even if no wait is longer than this many times the mean, nor the last step that much smaller. */
#define TREND_EVEN_FACTOR 1.25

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
