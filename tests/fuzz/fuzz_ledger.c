/* Damages the example ledger, also between the command's readings, and follows it through to a report.
 * The input is a byte of choices, and then a list of edits. */
#include "capture/schema.h"
#include "example.h"
#include "fuzz.h"

enum target {
    TARGET_HEADER = LEDGER_TABLE_COUNT,
    TARGET_ANYWHERE,
    REPEAT_ROW,
    PASS_TIME,
    SEAL,
    TARGET_COUNT
};

struct edit {
    uint8_t target, row, offset, width, value[8];
};

static void overwrite(void *start, size_t size_bytes, size_t offset, const struct edit *edit) {
    size_t width = (size_t)1 << edit->width % 4;
    if (width > size_bytes) width = size_bytes;
    memcpy((char *)start + offset % (size_bytes / width) * width, edit->value, width);
}

static void apply(struct example *example, enum target target, const struct edit *edit) {
    struct ledger_header *header = example->ledger.header;
    size_t far_offset = (size_t)edit->row << 8 | edit->offset;
    enum ledger_table_id table =
        target == REPEAT_ROW ? edit->offset % LEDGER_TABLE_COUNT : (enum ledger_table_id)target;
    switch (target) {
    case TARGET_HEADER:
        overwrite(header, offsetof(struct ledger_header, devices[1]), far_offset, edit);
        break;
    case TARGET_ANYWHERE: overwrite(header, example->ledger.size_bytes, far_offset, edit); break;
    case REPEAT_ROW:
        memmove(example_row(example, table, ++header->tables[table].last),
                example_row(example, table, edit->row), ledger_row_bytes(table));
        break;
    case PASS_TIME:
        for (int i = 0; i <= edit->row % 16; i++) example_pass_time(example);
        break;
    case SEAL: example_seal(example); break;
    default:
        overwrite(example_row(example, table, edit->row % 16), ledger_row_bytes(table), edit->offset, edit);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    struct example example;
    example_init(&example);
    unsigned choices = size_bytes ? *data : 0, targets = 0;
    for (size_t at = 1; at + sizeof(struct edit) <= size_bytes; at += sizeof(struct edit)) {
        enum target target = data[at] % TARGET_COUNT;
        apply(&example, target, (const struct edit *)(data + at));
        targets |= 1u << target;
    }
    struct capture capture = {0};
    bool use_scan = !(choices & 0x80);
    const struct process *process =
        example_extract(&example, &capture, choices & 0x40 ? 0 : SIZE_MAX, use_scan);
    /* Whatever is written must open again. */
    const char *problem = schema_check(&capture.arena, process);
    if (problem) fuzz_fail(problem, __FILE__, __LINE__);
    FUZZ_REQUIRE(!example.damage || process->gaps.count);
    if (!(targets & ~(1u << PASS_TIME | 1u << SEAL))) FUZZ_REQUIRE(!process->gaps.count);
    bool is_alarming = fuzz_report_capture(&capture, choices & 0x3f);
    if (use_scan && !(targets & ~(1u << LEDGER_RESULTS | 1u << LEDGER_TRAILS | 1u << LEDGER_THREADS)))
        FUZZ_REQUIRE(is_alarming);
    arena_deinit(&capture.arena);
    example_deinit(&example);
    return 0;
}
