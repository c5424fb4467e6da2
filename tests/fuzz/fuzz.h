/* Shared by the fuzzers. */
#pragma once

#include <stdlib.h>

#include "model/capture.h"
#include "model/report.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes);

/* Ends the run as a failure. */
#define FUZZ_REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *what, const char *file, int line);

/* A file that holds these bytes until the next call. */
const char *fuzz_file_with(const uint8_t *data, size_t size_bytes);

/* Writes a finished report to nowhere. `choice` picks the format and the style. */
void fuzz_write_report(struct report *report, unsigned choice);

/* Analyses a capture, and then does the same. Returns whether it has a leak or a gap. */
bool fuzz_report_capture(const struct capture *capture, unsigned choice);

/* What now_ns gives, so that a run can be repeated. */
extern uint64_t fuzz_clock_ns;
