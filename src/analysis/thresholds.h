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
/* A rise at each of so many cycles is worth a doubt, though they are too few for a trend. */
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
