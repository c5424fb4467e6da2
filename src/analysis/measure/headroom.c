#include "analysis/measure/headroom.h"

#include <math.h>

struct held {
    double here_bytes, elsewhere_bytes;
};

static void add_held(struct held *held, const struct site *site, int64_t device, double bytes) {
    /* Those that back allocations would count them twice. */
    bool is_drivers = kind_has((enum kind)site->kind, KIND_REQUESTED) && site->kind != KIND_BACKING;
    if (!is_drivers && !site_occupies_card((enum kind)site->kind, (unsigned)site->flags)) return;
    *(site->device == device || site->device < 0 ? &held->here_bytes : &held->elsewhere_bytes) += bytes;
}

/* By sample link: the change since the sample before it in its series. */
static struct held *changes_held(struct arena *arena, const struct process *process, int64_t device) {
    struct held *changes = ARENA_NEW(arena, struct held, process->samples.count + 1);
    ARRAY_EACH(point, process->points) {
        bool follows =
            point != process->points.items && point[-1].site == point->site &&
            ROW(process->samples, point[-1].sample)->series == ROW(process->samples, point->sample)->series;
        add_held(&changes[point->sample], ROW(process->sites, point->site), device,
                 (double)point->bytes - (follows ? (double)point[-1].bytes : 0));
    }
    return changes;
}

/* The peak can fall between timed samples, so marks and the end count too. */
static double peak_bytes(const struct process *process, int64_t device) {
    SCRATCH_ARENA(scratch);
    const struct held *changes = changes_held(&scratch, process, device);
    struct held held = {0};
    ARRAY_EACH(site, process->sites) add_held(&held, site, device, (double)site->bytes);
    double peak = held.here_bytes;
    ARRAY_EACH(sample, process->samples) {
        if (sample == process->samples.items || sample[-1].series != sample->series) held = (struct held){0};
        held.here_bytes += changes[LINK_TO(process->samples, sample)].here_bytes;
        held.elsewhere_bytes += changes[LINK_TO(process->samples, sample)].elsewhere_bytes;
        peak = fmax(peak, held.here_bytes);
        /* A timed sample's figures are for all cards together, and cover sites that the capture leaves out.
         */
        if (ROW(process->series, sample->series)->source == SERIES_TIME)
            peak = fmax(peak,
                        fmax((double)sample->gpu_bytes, (double)sample->nvml_bytes) - held.elsewhere_bytes);
    }
    return fmax(peak, 0);
}

headroom_array headroom_of_cards(struct arena *arena, const struct process *process) {
    headroom_array cards = {0};
    ARRAY_EACH(device, process->devices) {
        if (device->total_bytes <= 0) continue;
        double peak = peak_bytes(process, device->number);
        *ARRAY_ADD(arena, cards) = (struct headroom){
            device->number, peak < (double)device->total_bytes ? device->total_bytes - (int64_t)peak : 0};
    }
    return cards;
}

int64_t headroom_free_bytes(headroom_array cards, int device) {
    ARRAY_EACH(card, cards)
        if (card->device == device) return card->free_bytes;
    return -1;
}
