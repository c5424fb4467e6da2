/* Reads a file of rules, and applies them to the example's findings. */
#include "compare/merge.h"
#include "compare/suppressions.h"
#include "example.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    static struct capture capture;
    if (!capture.processes.count) {
        struct example example;
        example_init(&example);
        example_extract(&example, &capture, SIZE_MAX, true);
        example_deinit(&example);
    }
    struct report report = {0};
    rule_array rules = {0};
    if (rules_read(&report.arena, &rules, fuzz_file_with(data, size_bytes))) {
        report_add_capture(&report, &capture);
        report_finish(&report);
        size_t count = report.findings.count;
        rules_apply(rules, &report);
        FUZZ_REQUIRE(report.findings.count + (size_t)report.suppressed_count == count);
        FUZZ_REQUIRE(report.unused_rules.count < rules.count || !report.suppressed_count);
        fuzz_write_report(&report, size_bytes % 4);
    }
    arena_deinit(&report.arena);
    return 0;
}
