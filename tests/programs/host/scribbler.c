/* scribbler PART FILL WHEN: loses one block, and overwrites part of its own ledger, as a wild pointer might.
 *
 * PART is a table's name, header, spawns (made a cycle), everything, anywhere (one word after another) or
 * file (which is cut short). FILL is a byte, or a seed above 255. WHEN is `before` or `after` the final scan,
 * or `meanwhile`: over and over, while the command reads. */
#include <sys/syscall.h>

#include "agent/ledger.h"
#include "culeak.h"
#include "host.h"

static struct ledger_header *header;
static char path[LEDGER_PATH_BYTES];
static size_t used_bytes;
static uint64_t seed;
static int fill;

static void find_ledger(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    for (char line[sizeof path]; !header && fgets(line, sizeof line, maps);) {
        if (!strstr(line, LEDGER_SUFFIX "\n")) continue;
        header = (struct ledger_header *)strtoull(line, NULL, 16);
        *strchr(line, '\n') = '\0';
        snprintf(path, sizeof path, "%s", strchr(line, '/'));
    }
    fclose(maps);
    REQUIRE(header);
}

static void overwrite(void *start, size_t size_bytes) {
    for (volatile char *at = start; size_bytes--; at++)
        *at = (char)(fill < 256 ? (uint32_t)fill : random_below(&seed, 256));
}

static void scribble(void) {
#define X(identifier, type)                                                                                  \
    if (strcasecmp(chosen_case, #identifier) == 0 && header->tables[LEDGER_##identifier].last)               \
        overwrite((uint64_t *)header + header->tables[LEDGER_##identifier].chunks[0],                        \
                  LEDGER_FIRST_CHUNK_ROWS * sizeof(type));
    LEDGER_TABLES(X)
#undef X
    if (is_case("header")) overwrite(header, offsetof(struct ledger_header, tables));
    if (is_case("tables")) overwrite(header->tables, sizeof header->tables);
    if (is_case("everything")) overwrite(header, used_bytes);
    if (is_case("anywhere"))
        overwrite((uint32_t *)header + random_below(&seed, UINT32_MAX) % (used_bytes / 4 + 1), 4);
    if (is_case("scan_is_final")) header->scan_is_final = 1;
    if (is_case("pid")) header->pid = fill;
    if (is_case("file")) REQUIRE(truncate(path, fill) == 0);
    if (is_case("spawns")) {
        header->spawns = (ledger_ref)(used_bytes / 8);
        header->used_bytes += sizeof(struct ledger_spawn);
        *(struct ledger_spawn *)((uint64_t *)header + header->spawns) =
            (struct ledger_spawn){.next = header->spawns, .path = header->program, .pid = 1 << 30};
    }
}

static void scribble_and_end(void) {
    scribble();
    syscall(SYS_exit_group, 0);
}

/* Streams are flushed after the final scan. */
static ssize_t on_flush(void *cookie, const char *bytes, size_t size_bytes) {
    scribble_and_end();
    return 0;
}

static NOINLINE void forget_buffer(void) { drop(malloc(1000)); }

int main(int argc, char **argv) {
    REQUIRE(argc >= 4);
    chosen_case = argv[1];
    seed = (uint64_t)(fill = atoi(argv[2]));
    find_ledger();
    FILE *stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = on_flush});
    if (strcmp(argv[3], "after") == 0) fputc('x', stream);
    for (int cycle = 0; cycle < 10; cycle++) {
        forget_buffer();
        culeak_mark("cycle");
    }
    scrub_stack();
    /* The command has the ledger open once it has written a capture. */
    while (argc > 4 && access(argv[4], F_OK) != 0) usleep(1000);
    used_bytes = header->used_bytes;
    if (strcmp(argv[3], "before") == 0) scribble();
    if (strcmp(argv[3], "meanwhile") != 0) return 0;
    REQUIRE(argc > 4 && unlink(argv[4]) == 0);
    for (int count = 0; count < 3000 || access(argv[4], F_OK) != 0; count++) {
        scribble();
        usleep(50);
    }
    scribble_and_end();
}
