/* A capture as an SQLite file. */
#pragma once

#include "model/capture.h"

/* Both report their failures, naming the file. What is read has been checked: every link is in range. */
bool capture_write(const struct capture *capture, const char *path);
bool capture_read(struct capture *capture, const char *path);

/* Ends the name of the snapshot that is taken near a memory limit, beside the run's own capture. */
#define CAPTURE_NEAR_LIMIT_SUFFIX ".near-limit.db"
