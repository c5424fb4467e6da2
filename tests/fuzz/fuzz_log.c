/* Reads another tool's log as `culeak explain` does. The input's length picks the format. */
#include "fuzz.h"
#include "import/explain.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    struct log log = {0};
    struct report report = {0};
    bool is_log = log_read(&log, fuzz_file_with(data, size_bytes));
    if (is_log) explain_add_log(&report, &log, "log");
    log_deinit(&log);
    report_finish(&report);
    ARRAY_EACH(finding, report.findings)
        FUZZ_REQUIRE(finding->amount.count >= 0 && finding->amount.bytes >= 0);
    if (is_log && size_bytes % 3 == 0) {
        FILE *nowhere = checked(fopen("/dev/null", "we"));
        explain_write_text(nowhere, &report, &(struct style){.lists_all = size_bytes & 1});
        fclose(nowhere);
    } else if (is_log) {
        fuzz_write_report(&report, (unsigned)size_bytes);
    }
    arena_deinit(&report.arena);
    return 0;
}
