/* Points the words through which modules call out at the agent's hooks. They stay so: copies of them may be
 * anywhere, and a hook that is not recording only forwards. These call the loader, and need a busy thread. */
#pragma once

/* Goes through every module. */
void patching_begin(void);

/* Goes through those that have been loaded since, and a moment later through each once more: another thread
 * may have been binding a word, or filling a table. Only while recording. */
void patching_catch_up(void);
