/* Brings a capture of an older format up to date, in memory. The file is never changed. */
#pragma once

#include "model/capture.h"

bool migrate_has_column(const char *table, const char *column, int version);

/* For rows that have been checked. Columns that the version lacked are 0 until then. */
void migrate_capture(struct capture *capture, int version);
