/* Points out memory that is no leak, but that nobody would expect. */
#include "analysis/attribute/attribution.h"
#include "analysis/thresholds.h"
#include "catalog/runtimes.h"
#include "symbols/symbols.h"

static struct remark *add_note(struct attribution *attribution, struct process_summary *summary,
                               enum remark_code code) {
    struct remark *note = ARRAY_ADD(&attribution->report->arena, summary->notes);
    note->code = code;
    return note;
}

/* nvcc launches a kernel from a stub, which a host function of the kernel's name calls. */
static struct stack from_launch(struct stack stack, const char **kernel) {
    const struct place *stub = NULL, *end = stack.places + stack.count;
    for (const struct place *place = stack.places; place && place < end; place++)
        if (text_is_one_of(place->function, runtime_launch_stubs)) stub = place;
    if (!stub || stub + 1 == end) return stack;
    const struct place *next = stub + 1;
    if (next->function && next + 1 < end) {
        SCRATCH_ARENA(arena);
        const char *name = arena_copy_part(&arena, next->function, strcspn(next->function, "<("));
        if (strstr(stub->function, strrchr(name, ':') ? strrchr(name, ':') + 1 : name))
            *kernel = next++->function;
    }
    return (struct stack){next, (size_t)(end - next)};
}

/* The agent learns the kernel's name as the launch returns, and moves the memory to a new site. A sample may
 * have seen it at the nameless one, so of equal peaks the later counts. */
static void note_local_memory(struct attribution *attribution, struct process_summary *summary) {
    const struct site_view *largest = NULL;
    EACH_VIEW(view, attribution)
    if (view->site->kind == KIND_LOCAL && !view->is_left_out &&
        (!largest || view->history->peak.bytes >= largest->history->peak.bytes))
        largest = view;
    if (!largest || largest->history->peak.bytes < SURPRISING_BYTES) return;
    const char *name = largest->site->call;
    /* Setting the stack's limit, or making a library's handle, can take it too. */
    bool is_launch = !text_is(name, "ioctl") && !(largest->site->release && *largest->site->release);
    const char *kernel =
        !is_launch || text_is(name, "cuLaunchKernel") ? NULL : symbols_plain_name(attribution->scratch, name);
    struct remark *note = add_note(attribution, summary, REMARK_LOCAL_MEMORY);
    note->place = stack_main_place(from_launch(largest->origin.stack, &kernel));
    note->detail = report_text_copy(attribution->report, kernel);
    note->figures[0] = largest->history->peak.bytes;
    note->figures[1] = is_launch;
}

static int64_t bytes_beneath(const struct attribution *attribution, const struct site_view *context) {
    int64_t bytes = 0;
    EACH_VIEW(view, attribution)
    if (view->site->kind == KIND_DRIVER && !view->is_left_out &&
        view->site->under == context - attribution->views)
        bytes += view->history->peak.bytes;
    return bytes;
}

/* A program may well run no kernel. A context stands out if there is another, or if a process that runs none
 * is a worker or a rank beside others. */
static void note_idle_contexts(struct attribution *attribution, struct process_summary *summary) {
    const struct process *process = attribution->process;
    ARRAY_EACH(row, process->notes) {
        if (row->code != REMARK_IDLE_CONTEXT ||
            (row->second_figure < 2 && !attribution->relatives.others_ran_kernels))
            continue;
        const struct site_view *context = &attribution->views[row->figure];
        struct remark *note = add_note(attribution, summary, REMARK_IDLE_CONTEXT);
        note->detail = report_text_copy(attribution->report, row->text);
        note->call = context->origin.trigger ? context->origin.trigger : context->origin.call;
        note->place = stack_main_place(context->origin.stack);
        note->figures[0] = bytes_beneath(attribution, context);
        note->figures[1] = context->site->device;
    }
}

void memory_notes_add(struct attribution *attribution, struct process_summary *summary) {
    const struct books *books = &summary->books;
    note_local_memory(attribution, summary);
    note_idle_contexts(attribution, summary);
    int64_t idle_bytes = books->host_bytes[HOST_IDLE];
    if (idle_bytes >= SURPRISING_BYTES &&
        (double)idle_bytes >= SURPRISING_SHARE * (double)books_resident_bytes(books))
        add_note(attribution, summary, REMARK_IDLE_HEAP)->figures[0] = idle_bytes;
}
