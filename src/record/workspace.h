/* The private folder that a run's ledgers live in. The command holds a lock on it for as long as it watches.
 */
#pragma once

#include "base/arena.h"

struct workspace {
    char *path;
    int fd;
};

/* Also removes what killed runs left behind. Reports a failure. */
bool workspace_create(struct workspace *workspace, struct arena *arena);
void workspace_remove(struct workspace *workspace);
