/* What only the environment of a run can tell. */
#pragma once

#include "model/capture.h"

/* Notes a framework's pool that was left on. It may be gone by the scan, and so leave no other trace. */
void environment_note_pools(struct capture *capture);
