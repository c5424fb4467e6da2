#include "agent/pools/fragments.h"

#include "agent/handles/resources.h"
#include "agent/os/ledger_writer.h"

struct segment {
    struct range span;
    uint64_t idle_bytes, tensor_count;
};

static struct segment *segment_of(struct vector segments, const struct resource *tensor) {
    size_t at = tensor->family == KIND_TENSOR
                    ? os_count_up_to(segments.items, segments.count, sizeof(struct segment), tensor->value)
                    : 0;
    struct segment *segment = at ? (struct segment *)segments.items + at - 1 : NULL;
    return segment && range_holds(segment->span, tensor->value) ? segment : NULL;
}

void fragments_each_pin_locked(int device, void (*visit)(uint32_t site, uint64_t idle_bytes)) {
    size_t count;
    const struct resource *all = resources_all(&count), *end = all + count;
    struct vector segments = {0};
    for (const struct resource *one = all; one < end; one++) {
        const struct ledger_site *site =
            one->family == KIND_DEVICE && one->site ? ledger_site(one->site) : NULL;
        bool is_segment = site && site->flags & SITE_POOL_SEGMENT && (device < 0 || site->device == device);
        struct segment *added = is_segment ? vector_push(&segments, sizeof *added) : NULL;
        if (added) *added = (struct segment){{one->value, one->value + one->bytes}, one->bytes, 0};
    }
    os_sort(segments.items, segments.count, sizeof(struct segment));
    for (const struct resource *one = all; one < end; one++) {
        struct segment *segment = segment_of(segments, one);
        if (!segment) continue;
        segment->idle_bytes -= one->bytes < segment->idle_bytes ? one->bytes : segment->idle_bytes;
        segment->tensor_count++;
    }
    for (const struct resource *one = all; one < end; one++) {
        const struct segment *segment = segment_of(segments, one);
        if (segment && segment->idle_bytes) visit(one->site, segment->idle_bytes / segment->tensor_count);
    }
    vector_free(&segments);
}
