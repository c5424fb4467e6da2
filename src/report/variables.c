#include "report/variables.h"

#include "base/units.h"
#include "catalog/frameworks.h"
#include "report/phrases.h"

enum { SHOWN_HOLDERS = 3 };

const char *variable_name(struct arena *arena, const struct variable *variable) {
    const char *whole = variable->texts[PATH_WHOLE], *scope = variable->texts[PATH_SCOPE];
    return scope ? arena_format(arena, "%s in %s()", whole, scope) : whole;
}

const struct variable *entry_variable(const struct entry *entry) {
    const struct variable *unnamed = NULL;
    ARRAY_EACH(finding, entry->findings) {
        if (variable_is_named((*finding)->variable)) return (*finding)->variable;
        if (*finding == entry_lead(entry)) unnamed = (*finding)->variable;
    }
    return unnamed;
}

static const char *contents(struct arena *arena, const struct variable *variable) {
    const char *container = variable->texts[PATH_CONTAINER], *item = variable->texts[PATH_ITEM],
               *shape = variable->texts[PATH_SHAPE];
    if (!container || !item) return shape ? arena_format(arena, ": %s", shape) : "";
    const char *noun =
        framework_noun_of(item) ? framework_noun_of(item) : arena_format(arena, "%s object", item);
    return arena_format(arena, ": %s of %s%s%s%s",
                        variable->containers == 1 ? arena_format(arena, "one %s", container)
                                                  : units_of(arena, variable->containers, container),
                        units_of(arena, variable->length, noun),
                        variable->is_outdated ? " when last seen" : "", shape ? ", " : "",
                        shape ? shape : "");
}

const char *variable_sentence(struct arena *arena, const struct variable *variable) {
    if (!variable_is_named(variable)) return "No Python variable leads to them, so native code holds them.";
    if (variable->texts[PATH_CYCLE])
        return arena_format(arena, "Held by %s, in a reference cycle through %s%s.",
                            variable_name(arena, variable), variable->texts[PATH_CYCLE],
                            contents(arena, variable));
    return arena_format(arena, "Held by %s%s.", variable_name(arena, variable), contents(arena, variable));
}

const char *variable_advice(const struct variable *variable) {
    static const struct {
        enum path_ways way;
        const char *text;
    } advice[] = {{WAY_TRACEBACK, " An exception keeps its traceback, and that keeps the locals of each "
                                  "frame. Keep its text instead."},
                  {WAY_GRAPH, " A tensor keeps its autograd graph, with all that the graph has saved. Keep "
                              ".item() or .detach() instead."},
                  {WAY_VIEW, " Each is a view, which keeps the whole of its base. Keep a copy instead."},
                  {WAY_GRADIENT, " Each keeps its .grad. Set that to None."},
                  {WAY_CLOSURE, " A closure keeps each variable that it uses."},
                  {WAY_NATIVE, " The native code behind that object holds them."}};
    if (!variable_is_named(variable)) return NULL;
    if (variable->texts[PATH_CYCLE])
        return " Only the cycle collector frees a cycle, and it does not go by bytes. Break it, as with "
               "weakref.";
    for (size_t i = 0; i < COUNT_OF(advice); i++)
        if (variable->ways & advice[i].way) return advice[i].text;
    return NULL;
}

static const char *source_of(struct arena *arena, const struct memory_holder *holder) {
    const struct place *main = stack_main_place(holder->stack);
    /* Without a line of the user's, the innermost frame is only the allocator's. */
    const char *place = main && !main->is_users && main->module ? main->module : phrase_location(arena, main);
    return variable_is_named(holder->variable)
               ? arena_format(arena, "from %s held by %s", place, variable_name(arena, holder->variable))
               : arena_format(arena, "from %s", place);
}

const char *tensor_peak_sentence(struct arena *arena, const struct tensor_peak *peak) {
    text_array parts = {0};
    double listed_bytes = 0;
    ARRAY_EACH(holder, peak->holders) listed_bytes += (double)holder->amount.bytes;
    ARRAY_EACH(holder, peak->holders) {
        double percent = listed_bytes > 0 ? 100 * (double)holder->amount.bytes / listed_bytes : 0;
        if (parts.count < SHOWN_HOLDERS && (percent >= 1 || !parts.count))
            *ARRAY_ADD(arena, parts) = arena_format(arena, "%.0f%% %s", percent, source_of(arena, holder));
    }
    return arena_format(arena, "Highest peak of tensors, %s after %s: %s.",
                        units_bytes(arena, (double)peak->bytes), units_duration(arena, peak->seconds),
                        phrase_list(arena, parts));
}

text_array out_of_memory_advice(struct arena *arena, const struct out_of_memory *failure) {
    text_array sentences = {0};
    if (!failure->is_of_pool) return sentences;
    const struct visible_pool *pool = visible_pool_of_call(failure->call);
    int64_t split_bytes = 0;
    ARRAY_EACH(pin, failure->pins) split_bytes += pin->amount.bytes;
    if (split_bytes && 2 * split_bytes >= failure->requested_bytes)
        *ARRAY_ADD(arena, sentences) =
            arena_format(arena, "%s is idle in split segments, most of it pinned by %s %s.",
                         units_bytes(arena, (double)split_bytes),
                         units_of(arena, failure->pins.items->amount.count, "tensor"),
                         source_of(arena, failure->pins.items));
    const struct memory_holder *largest = NULL;
    ARRAY_EACH(holder, failure->holders)
        if (!largest && holder->kind == KIND_TENSOR) largest = holder;
    bool is_fragmented =
        split_bytes >= failure->requested_bytes && (!largest || split_bytes >= largest->amount.bytes);
    if (is_fragmented && pool->fragmentation_cure) {
        *ARRAY_ADD(arena, sentences) =
            arena_format(arena, "There was room, but not in one piece. %s", pool->fragmentation_cure);
    } else if (largest) {
        const char *advice = variable_advice(largest->variable);
        *ARRAY_ADD(arena, sentences) = arena_format(arena, "Make or keep fewer of the tensors %s.%s",
                                                    source_of(arena, largest), advice ? advice : "");
    }
    if (failure->free_bytes > 2 * failure->requested_bytes && pool->limit)
        *ARRAY_ADD(arena, sentences) =
            arena_format(arena, "The card had room, so the limit was %s.", pool->limit);
    return sentences;
}
