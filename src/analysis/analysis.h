/* From a capture to findings, in three stages. Each uses only what the ones before it have settled.
 *
 *   measure    What each site held over the run, and whether a pile of them grows on the work clock.
 *   attribute  Whose each thing is, what is folded into what, and which line of the user's it comes from.
 *   verdict    One ordered table of rules over the facts.
 *
 * None of them makes a sentence. thresholds.h has every figure that they go by. */
#pragma once

#include "model/capture.h"
#include "model/report.h"

/* A finding's arrays last only until this returns. Its texts and stacks are the report's. */
typedef void finding_taker(struct report *report, const struct finding *finding);

/* Adds the capture's processes and totals to the report, and hands over each finding. The frames must be
 * named. */
void analyse_capture(struct report *report, const struct capture *capture, finding_taker *take);
