/* Processes are judged by their program: a forked worker of a CUDA program is the program still, even if it
 * never calls CUDA itself. */
#include "analysis/helpers.h"

/* In a job without CUDA, the launcher is the helper. */
enum standing { STANDING_NONE, STANDING_RANK, STANDING_CUDA };

static void raise_to(uint64_t *standing, uint64_t at_least) {
    if (*standing < at_least) *standing = at_least;
}

/* Only the processes of its own capture can make one a helper, or a merge would hide what it shows alone. */
void helpers_set_aside(struct report *report) {
    SCRATCH_ARENA(scratch);
    struct map of_program = {0};
    uint64_t *of_capture = ARENA_NEW(&scratch, uint64_t, (size_t)report->capture_count + 1);
    ARRAY_EACH(process, report->processes)
        raise_to(map_at(&scratch, &of_program, hash_text(0, process->program)),
                 process->uses_cuda   ? STANDING_CUDA
                 : process->rank >= 0 ? STANDING_RANK
                                      : STANDING_NONE);
    ARRAY_EACH(process, report->processes)
        raise_to(&of_capture[process->capture], map_get(&of_program, hash_text(0, process->program)));
    ARRAY_EACH(process, report->processes) {
        process->is_aside =
            map_get(&of_program, hash_text(0, process->program)) < of_capture[process->capture];
        /* How a helper ended hides nothing of CUDA's. A program that it started and nobody saw might. */
        if (process->is_aside && process->ending_gap)
            *ARRAY_ADD(&report->arena, process->notes) = process->ending_gap;
    }
    ARRAY_EACH(finding, report->findings) {
        finding->is_aside = finding->shares.count;
        ARRAY_EACH(share, finding->shares)
            finding->is_aside &= map_get(&of_program, share->program_key) < of_capture[share->capture];
    }
}
