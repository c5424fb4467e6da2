/* Reads another tool's log as `culeak explain` does. The input's length picks the format. */
#include "compare/merge.h"
#include "fuzz.h"
#include "import/import.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    struct capture capture = {0};
    struct report report = {0};
    bool is_log = import_log(&capture, fuzz_file_with(data, size_bytes));
    if (is_log) report_add_capture(&report, &capture);
    arena_deinit(&capture.arena);
    report_finish(&report);
    ARRAY_EACH(finding, report.findings)
        FUZZ_REQUIRE(finding->amount.count >= 0 && finding->amount.bytes >= 0);
    if (is_log) fuzz_write_report(&report, (unsigned)size_bytes);
    arena_deinit(&report.arena);
    return 0;
}
