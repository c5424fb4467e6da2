#include "fuzz.h"

#include <sanitizer/common_interface_defs.h>
#include <sys/mman.h>
#include <unistd.h>

#include "compare/merge.h"
#include "record/copied_pages.h"
#include "record/descriptors.h"
#include "record/ledger_reader.h"
#include "record/nvml.h"
#include "report/formats.h"

uint64_t fuzz_clock_ns;

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names.
uint64_t __wrap_now_ns(void) { return fuzz_clock_ns; }
int64_t __wrap_unix_time_us(void) { return 1; }
// NOLINTEND(bugprone-reserved-identifier)

/* In place of the machine's driver, of /proc, and of the ledger's file. */
int64_t nvml_process_bytes(int pid, uint64_t *asked_ns) {
    *asked_ns = fuzz_clock_ns;
    return 1 << 30;
}
enum nvml_state nvml_state(void) { return NVML_ANSWERED; }
const char *nvml_driver_name(void) { return "580.1"; }
int64_t copied_pages_bytes(struct copied_pages *pages, int pid) { return 0; }
int64_t descriptors_count(int pid) { return 3; }
struct commonest_file descriptors_commonest(int pid) {
    return (struct commonest_file){0};
}
void ledger_refresh(struct ledger *ledger) {}

/* The product's own stderr is closed, but the sanitizer's is not. */
void fuzz_fail(const char *what, const char *file, int line) {
    char text[1024];
    snprintf(text, sizeof text, "%s:%d: required: %s", file, line, what);
    __sanitizer_report_error_summary(text);
    abort();
}

const char *fuzz_file_with(const uint8_t *data, size_t size_bytes) {
    static int fd;
    static char path[32];
    if (!fd) snprintf(path, sizeof path, "/proc/self/fd/%d", fd = memfd_create("input", 0));
    FUZZ_REQUIRE(ftruncate(fd, 0) == 0 && pwrite(fd, data, size_bytes, 0) == (ssize_t)size_bytes);
    return path;
}

void fuzz_write_report(struct report *report, unsigned choice) {
    size_t format_count = 1;
    while (report_formats[format_count].name) format_count++;
    struct style style = {.lists_all = choice & 1};
    if (!style.lists_all) report_sum_quiet(report);
    FILE *nowhere = checked(fopen("/dev/null", "we"));
    report_formats[choice / 2 % format_count].write(nowhere, report, &style);
    fclose(nowhere);
}

bool fuzz_report_capture(const struct capture *capture, unsigned choice) {
    struct report report = {0};
    report_add_capture(&report, capture);
    report_finish(&report);
    bool is_alarming = report_has_gap(&report) ||
                       (report.findings.count && report.findings.items->judgement.verdict == VERDICT_LEAK);
    fuzz_write_report(&report, choice);
    arena_deinit(&report.arena);
    return is_alarming;
}
