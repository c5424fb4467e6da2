/* The output of culeak-probe.exe. It is the one log that has a history. After "culeak-probe: ", its lines
 * are:
 *
 *     probe context for 20 cycles, version 0.1.0
 *     system Windows 10.0.19045      and likewise driver, cuda and gpu
 *     cycles 1 2 3 ...               after which the heaps were counted
 *     microseconds 90 180 270 ...
 *     site in cuCtxCreate_v2         or just "site"; these four are repeated
 *       at nvcuda64.dll+0x1a2b       innermost first, if the stack was seen
 *       bytes 5720 11440 17160 ...
 *       blocks 2 4 6 ...
 *     total of 3 sites               so that one which was left out is missed
 *     result ...                     or "failed" and the cause
 */
#pragma once

#include "catalog/probes.h"
#include "import/log.h"
#include "model/capture.h"

struct probe_row {
    int64_t numbers[WINDOWS_PROBE_SAMPLES];
    size_t count;
};

struct probe_site {
    const char *call; /* Or NULL. */
    ARRAY(struct log_frame) frames;
    struct probe_row bytes, blocks;
};

struct probe_run {
    const char *name, *system, *driver, *gpu, *failure; /* Any may be NULL. */
    int64_t cuda_version, site_count;
    struct probe_row cycles, microseconds;
    ARRAY(struct probe_site) sites;
    bool has_result, is_damaged;
};

/* read_probe.c: as those of readers.h. */
bool probe_read_line(struct log *log, char *line);

/* probe_process.c */
void probe_add_process(struct capture *capture, const struct probe_run *run);
