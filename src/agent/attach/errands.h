/* What an attachment does inside Python: it loads culeak's package, and in the end looks for holders. Each
 * errand has a thread of its own, since the program may keep the GIL for ever. Only the tender calls these.
 */
#pragma once

void errands_reset(void);
void errands_run_due(void);
