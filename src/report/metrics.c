#include "report/metrics.h"

#include "base/files.h"
#include "base/valid_text.h"
#include "report/phrases.h"

/* Each is a series of its own, which a server keeps for a long time. */
enum { TOP_ENTRIES = 5 };

struct writer {
    FILE *file;
    struct arena *arena;
    const char *job_labels, *name;
};

struct sum {
    enum kind kind;
    int device;
    enum verdict verdict;
    double count, bytes;
};
typedef ARRAY(struct sum) sum_array;

static const char *escaped(struct arena *arena, const char *text) {
    text = text_made_valid(arena, text, true);
    char *copy = arena_allocate(arena, 2 * strlen(text) + 1), *end = copy;
    for (; *text; text++) {
        if (*text == '\\' || *text == '"' || *text == '\n') *end++ = '\\';
        *end++ = *text == '\n' ? 'n' : *text;
    }
    return copy;
}

static void begin_gauge(struct writer *writer, const char *name, const char *help) {
    writer->name = name;
    fprintf(writer->file, "# HELP culeak_%s %s\n# TYPE culeak_%s gauge\n", name, help, name);
}

static void put_value(const struct writer *writer, const char *labels, double value) {
    fprintf(writer->file, "culeak_%s{%s%s} %.15g\n", writer->name, writer->job_labels, labels, value);
}

static void put_gauge(struct writer *writer, const char *name, const char *help, double value) {
    begin_gauge(writer, name, help);
    put_value(writer, "", value);
}

static void add(struct arena *arena, sum_array *sums, struct sum sum) {
    if (sum.count == 0 && sum.bytes == 0) return;
    ARRAY_EACH(known, *sums) {
        if (known->kind != sum.kind || known->device != sum.device || known->verdict != sum.verdict) continue;
        known->count += sum.count;
        known->bytes += sum.bytes;
        return;
    }
    *ARRAY_ADD(arena, *sums) = sum;
}

static sum_array sum_up(struct arena *arena, const struct report *report, bool is_running) {
    sum_array sums = {0};
    ARRAY_EACH(finding, report->findings) {
        if (finding->is_aside || finding->facts.state == STATE_RELEASED || finding->facts.is_failed_release)
            continue;
        double share = is_running ? report_running_share(report, finding) : 1;
        enum verdict verdict = finding->judgement.verdict;
        add(arena, &sums,
            (struct sum){finding->facts.kind, finding->device < 0 ? -1 : finding->device, verdict,
                         share * (double)finding->amount.count, share * (double)finding->amount.bytes});
        ARRAY_EACH(held, finding->includes)
            add(arena, &sums,
                (struct sum){held->kind, held->device < 0 ? -1 : held->device, verdict,
                             share * (double)held->amount.count, share * (double)held->amount.bytes});
    }
    return sums;
}

static const char *labels_of_sum(struct arena *arena, const struct sum *sum) {
    return arena_format(arena, ",kind=\"%s\",gpu=\"%s\",verdict=\"%s\"", kind_name(sum->kind),
                        sum->device < 0 ? "" : arena_format(arena, "%d", sum->device),
                        verdict_names[sum->verdict]);
}

static const char *labels_of_entry(struct arena *arena, const struct entry *entry) {
    return arena_format(arena, ",entry=\"%08x\",kind=\"%s\",verdict=\"%s\",place=\"%s\"", entry->id,
                        kind_name(entry->parts.items->kind), verdict_names[entry->verdict],
                        escaped(arena, phrase_place(arena, stack_main_place(entry_lead(entry)->stack))));
}

static void put_entries(struct writer *writer, const struct report *report) {
    const struct entry *entries = report->entries.items;
    size_t count = report->entries.count < TOP_ENTRIES ? report->entries.count : TOP_ENTRIES;
    begin_gauge(writer, "entry_bytes", "The size of one of the report's first entries.");
    for (size_t i = 0; i < count; i++)
        put_value(writer, labels_of_entry(writer->arena, &entries[i]), (double)entries[i].bytes);
    begin_gauge(writer, "entry_growth_bytes_per_second", "How fast that entry grows.");
    for (size_t i = 0; i < count; i++) {
        double rate = 0;
        ARRAY_EACH(part, entries[i].parts) rate += part->rate.bytes_per_second;
        put_value(writer, labels_of_entry(writer->arena, &entries[i]),
                  entries[i].growth.trend == TREND_RISING ? rate : 0);
    }
    begin_gauge(writer, "entry_until_gpu_full_seconds", "The time until that entry fills its GPU.");
    for (size_t i = 0; i < count; i++)
        if (entries[i].seconds_until_full >= 0)
            put_value(writer, labels_of_entry(writer->arena, &entries[i]), entries[i].seconds_until_full);
}

/* One machine's collector may read the files of several jobs, whose series must differ. */
static const char *labels_of_job(struct arena *arena, const struct report *report) {
    const struct process_summary *root = report->processes.items;
    ARRAY_EACH(process, report->processes)
        if (process->is_root && process->pid == root->pid) root = process;
    return arena_format(arena, "program=\"%s\",pid=\"%d\"",
                        root ? escaped(arena, path_file_name(root->program)) : "", root ? root->pid : 0);
}

void report_write_metrics(FILE *file, const struct report *report) {
    SCRATCH_ARENA(arena);
    struct writer writer = {file, &arena, labels_of_job(&arena, report), NULL};
    size_t running = 0, gaps = report->gaps.count;
    ARRAY_EACH(process, report->processes)
        running += process->ending == END_RUNNING, gaps += process->gaps.count;
    sum_array sums = sum_up(&arena, report, running);
    begin_gauge(&writer, "memory_bytes", "Memory that is open.");
    ARRAY_EACH(sum, sums)
        if (sum->bytes != 0) put_value(&writer, labels_of_sum(&arena, sum), sum->bytes);
    begin_gauge(&writer, "resources", "Blocks and handles that are open.");
    ARRAY_EACH(sum, sums) put_value(&writer, labels_of_sum(&arena, sum), sum->count);
    put_entries(&writer, report);
    const struct process_summary *limited = report_limited_process(report);
    if (limited)
        put_gauge(&writer, "memory_limit_bytes", "The cgroup's memory limit.",
                  (double)limited->memory_limit_bytes);
    if (limited && limited->seconds_until_limit >= 0)
        put_gauge(&writer, "until_memory_limit_seconds", "The time until the cgroup reaches that limit.",
                  (double)limited->seconds_until_limit);
    put_gauge(&writer, "running_processes", "Processes that are running. With none, these figures are final.",
              (double)running);
    put_gauge(&writer, "gaps", "Things that culeak could not check.", (double)gaps);
    if (report->is_sampled)
        put_gauge(&writer, "sampled",
                  "Small host blocks are estimates, and nothing is checked for being lost.", 1);
    put_gauge(&writer, "updated_timestamp_seconds", "When this was written.", (double)unix_time_us() / 1e6);
}
