/* Tells the user's programs from the helpers around them.
 *
 * A helper is an installed program that the user did not name, such as a compiler's linker, or one that only
 * launches the rest, such as a shell. One that runs the user's code or does work on a GPU is never a helper.
 */
#pragma once

#include "model/capture.h"
#include "model/report.h"

enum role_in_run {
    RUN_HELPER,
    RUN_USERS,
    RUN_NAMED,   /* Installed, but the user named it, so its own code counts as theirs. */
    RUN_COMMAND, /* Likewise, and it is the command itself. */
};

/* In the order of the processes. */
const enum role_in_run *roles_of(struct arena *arena, const struct analysis_options *options,
                                 const struct capture *capture);

/* Whether a script that culeak may not see into is what really runs there. */
bool process_is_interpreter(const struct process *process);

/* Whether it is one whose scripts have no frames in a stack, such as Perl. */
bool process_hides_scripts(const struct process *process);
