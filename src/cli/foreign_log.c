/* CTest counts defects by matching these lines, so they hold none of the user's text, which could match too.
 */
#include <inttypes.h>

#include "base/units.h"
#include "cli/foreign.h"
#include "cli/output.h"

#define SANITIZER_PREFIX "========= "

static struct amount whole_amount(const struct finding *finding) {
    struct amount amount = finding->amount;
    ARRAY_EACH(included, finding->includes) amount.bytes += included->amount.bytes;
    return amount;
}

static void put_loss_record(FILE *file, int pid, struct amount amount, const char *how, int64_t number,
                            int64_t count) {
    SCRATCH_ARENA(arena);
    fprintf(file, "==%d== %s bytes in %s blocks are %s in loss record %" PRId64 " of %" PRId64, pid,
            units_count(&arena, amount.bytes), units_count(&arena, amount.count), how, number, count);
}

void foreign_write_summary(FILE *file, const struct options *options, const struct report *report, int pid) {
    SCRATCH_ARENA(arena);
    bool is_valgrind = options->foreign.dialect == DIALECT_VALGRIND;
    bool has_gap = options->fail_on & FAIL_ON_GAP && report_has_gap(report);
    int64_t errors = has_gap, number = 0;
    struct amount leaked = {0};
    ARRAY_EACH(finding, report->findings) errors += output_finding_fails(options, finding);
    ARRAY_EACH(finding, report->findings) {
        if (!output_finding_fails(options, finding)) continue;
        struct amount amount = finding->facts.is_failed_release ? (struct amount){0} : whole_amount(finding);
        leaked = (struct amount){leaked.count + amount.count, leaked.bytes + amount.bytes};
        number++;
        if (finding->facts.is_failed_release && is_valgrind)
            fprintf(file, "==%d== Invalid free() / delete / delete[] / realloc()", pid);
        else if (finding->facts.is_failed_release)
            fputs(SANITIZER_PREFIX "Malloc/Free error encountered: Failed release\n" SANITIZER_PREFIX "   ",
                  file);
        else if (is_valgrind)
            put_loss_record(file, pid, amount,
                            finding->judgement.verdict == VERDICT_LEAK ? "definitely lost" : "possibly lost",
                            number, errors);
        else
            fprintf(file, SANITIZER_PREFIX "Leaked %s bytes at 0x0", units_count(&arena, amount.bytes));
        fprintf(file, " (%s, finding %08" PRIx32 ")\n", kind_name(finding->facts.kind), finding->id);
    }
    /* Valgrind has no words for a gap, and without a match CTest would pass the run as clean. */
    if (has_gap && is_valgrind)
        put_loss_record(file, pid, (struct amount){0}, "possibly lost", errors, errors);
    if (has_gap)
        fputs(is_valgrind ? " (the check is incomplete)\n" : SANITIZER_PREFIX "Incomplete check\n", file);
    /* A sampled run can't say that 0 bytes leaked. */
    if (!is_valgrind && (leaked.count || !report->is_sampled))
        fprintf(file, SANITIZER_PREFIX "LEAK SUMMARY: %" PRId64 " bytes leaked in %" PRId64 " allocations\n",
                leaked.bytes, leaked.count);
    if (!is_valgrind)
        fprintf(file, SANITIZER_PREFIX "ERROR SUMMARY: %" PRId64 " error%s\n", errors,
                errors == 1 ? "" : "s");
    else if (errors || !options->is_quiet)
        fprintf(file,
                "==%d== ERROR SUMMARY: %" PRId64 " errors from %" PRId64 " contexts (suppressed: %" PRId64
                " from %" PRId64 ")\n",
                pid, errors, errors, report->suppressed_count, report->suppressed_count);
}
