/* Tells a user at a terminal what culeak is doing, once it has kept them waiting for two seconds. Elsewhere
 * it says nothing, since stderr may carry a report that a program reads. */
#pragma once

/* The first call starts the clock. `stage` must be a constant. */
void progress_show(const char *stage);

/* Erases the line. */
void progress_end(void);
