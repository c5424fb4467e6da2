/* Changes bytes of a stored capture, and may cut it. It must then be refused, or read as it was before.
 * The input is a list of edits. */
#include <stdio.h>

#include "capture/schema.h"
#include "example.h"
#include "fuzz.h"

enum { MAX_FILE_BYTES = 64 << 10 };

struct edit {
    uint8_t offset[2], value;
};

static uint8_t sound[MAX_FILE_BYTES];
static size_t sound_bytes;
static int64_t sound_checksum;

static void store_example(void) {
    struct example example;
    struct capture capture = {0};
    example_init(&example);
    example_extract(&example, &capture, SIZE_MAX, true);
    /* The same bytes on every machine. */
    capture.processes.items->host = capture.processes.items->system = "example";
    const char *path = fuzz_file_with(sound, 0);
    FILE *file = checked(fopen(path, "re"));
    FUZZ_REQUIRE(capture_write(&capture, path));
    sound_bytes = fread(sound, 1, sizeof sound, file);
    FUZZ_REQUIRE(sound_bytes && feof(file));
    sound_checksum = schema_checksum(&capture, CAPTURE_FORMAT_VERSION);
    fclose(file);
    arena_deinit(&capture.arena);
    example_deinit(&example);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    static uint8_t changed[MAX_FILE_BYTES];
    if (!sound_bytes) store_example();
    size_t length = sound_bytes;
    memcpy(changed, sound, length);
    for (size_t at = 0; at + sizeof(struct edit) <= size_bytes; at += sizeof(struct edit)) {
        const struct edit *edit = (const struct edit *)(data + at);
        size_t offset = (size_t)(edit->offset[0] << 8 | edit->offset[1]) % sound_bytes;
        changed[offset] ^= edit->value;
        if (!edit->value) length = offset;
    }
    struct capture capture = {0};
    if (capture_read(&capture, fuzz_file_with(changed, length)))
        FUZZ_REQUIRE(schema_checksum(&capture, CAPTURE_FORMAT_VERSION) == sound_checksum);
    else
        FUZZ_REQUIRE(size_bytes >= sizeof(struct edit));
    arena_deinit(&capture.arena);
    return 0;
}
