#include "report/page.h"

#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/units.h"
#include "catalog/frameworks.h"
#include "catalog/runtimes.h"
#include "report/phrases.h"

enum { NAME_WIDTH = 21, LONGEST_NAME = 100, SHOWN_FRAMES = 12, LONGEST_RECURSION = 16, FOLDED_TURNS = 3 };

bool style_wants_colour(FILE *stream) {
    const char *no_colour = getenv("NO_COLOR");
    return isatty(fileno(stream)) && !(no_colour && *no_colour) && !text_is(getenv("TERM"), "dumb");
}

void page_put(struct page *page, enum tone tone, const char *format, ...) {
    static const char *const codes[] = {NULL, "1", "2", "1;31", "1;33", "1;32"};
    SCRATCH_ARENA(arena);
    va_list arguments;
    va_start(arguments, format);
    char *text = NULL;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    const char *valid = text_made_valid(&arena, checked(length < 0 ? NULL : text), true);
    if (page->style->uses_colour && tone != TONE_PLAIN)
        fprintf(page->file, "\033[%sm%s\033[0m", codes[tone], valid);
    else
        fputs(valid, page->file);
    free(text);
}

void page_end_line(struct page *page) { fputc('\n', page->file); }

static void put_frame(struct page *page, const struct place *place) {
    const char *name = place->function ? place->function : "";
    bool is_long = strlen(name) > LONGEST_NAME && !page->style->lists_all;
    const char *location = place->function && !place->file && !place->is_users && place->module
                               ? place->module
                               : phrase_location(page->arena, place);
    if (!place->function && place->maker == MAKER_CUDART) name = "(CUDA runtime)";
    PAGE_LINE(page, place->is_users ? TONE_STRONG : TONE_FAINT, "    %-*.*s%s %s", NAME_WIDTH,
              is_long ? LONGEST_NAME : -1, name, is_long ? "..." : "", location);
}

/* What lies beyond main, or a thread's function, is the same in every stack. */
static size_t useful_length(struct stack stack) {
    size_t count = stack.count;
    while (count > 1 &&
           (stack.places[count - 1].owner == OWNER_RUNTIME ||
            (count == stack.count && stack.places[count - 2].owner == OWNER_RUNTIME &&
             (!stack.places[count - 1].file || text_is(stack.places[count - 1].function, "_start")))))
        count--;
    return count > 1 || stack.places[0].owner != OWNER_RUNTIME ? count : stack.count;
}

static bool is_same_call(const struct place *a, const struct place *b) {
    return (a->function || a->offset) && a->key == b->key;
}

/* How many of the frames from `next` on only repeat those before it, in whole turns. */
static size_t recursion_length(const struct place *places, size_t next, size_t count) {
    for (size_t turn = 1; turn <= next && turn <= LONGEST_RECURSION; turn++) {
        size_t end = next;
        while (end < count && is_same_call(&places[end], &places[end - turn])) end++;
        if (end - next >= FOLDED_TURNS * turn) return (end - next) / turn * turn;
    }
    return 0;
}

/* What containers and allocators did for the user's line says nothing that the line does not. */
static struct stack without_templates(struct stack stack) {
    const struct place *line = stack_users_place(stack);
    for (const struct place *place = stack.places; line && place < line; place++)
        if (place->owner != OWNER_PROGRAM && !text_is_one_of(place->function, runtime_templates))
            return stack;
    return line ? (struct stack){line, stack.count - (size_t)(line - stack.places)} : stack;
}

/* Beneath a script's line, what tells entries apart is the operation, and the layer that called it. The
 * frames of the allocator, the dispatcher and the framework's own wrappers are the same for all. Returns NULL
 * for any other stack. */
static const struct place *find_layer(struct stack stack, const struct place **operation) {
    const struct place *line = stack_users_place(stack), *layer = line;
    *operation = NULL;
    /* A framework's own thread has no line of the user's. */
    for (size_t i = 0; !line && i < stack.count; i++)
        if (place_is_script(&stack.places[i])) layer = line = &stack.places[i];
    if (!line || !place_is_script(line)) return NULL;
    for (const struct place *place = line; place-- > stack.places;) {
        if (place_is_script(place) && !is_framework_plumbing(place->file)) layer = place;
        if (place_is_script(place) || (place->function && place[1].maker != MAKER_INTERPRETER &&
                                       place_is_script(place + 1) && place->owner != OWNER_RUNTIME))
            *operation = place;
    }
    return layer;
}

/* With `is_scripts_own`, it is the script that keeps the memory, and how it was allocated is of no interest.
 */
static void put_stack(struct page *page, const char *call, struct stack stack, bool is_scripts_own) {
    if (call) PAGE_LINE(page, TONE_FAINT, "    %s", call);
    if (!stack.count) return;
    if (!page->style->lists_all) stack = without_templates(stack);
    const struct place *main_place = stack_main_place(stack), *operation,
                       *layer = find_layer(stack, &operation);
    size_t count = page->style->lists_all ? stack.count : useful_length(stack), shown = 0, hidden = 0;
    for (size_t i = 0; i < count; i++) {
        const struct place *place = &stack.places[i];
        /* Of other people's frames, the first and the one that the user called say enough. */
        bool is_worth_showing =
            place->is_users || place == layer ||
            (is_scripts_own && layer && place < (main_place->is_users ? main_place : layer)
                 ? place == operation
                 : i == 0 || (i + 1 < count && place[1].is_users) ||
                       (!main_place->is_users && place->function &&
                        !(is_scripts_own && text_is_one_of(place->function, framework_allocator_calls))));
        if (!page->style->lists_all &&
            (!is_worth_showing || (shown >= SHOWN_FRAMES && place != main_place))) {
            hidden++;
            continue;
        }
        if (is_scripts_own && layer && !shown) hidden = 0;
        if (hidden == 1) put_frame(page, place - 1);
        if (hidden > 1) PAGE_LINE(page, TONE_FAINT, "    ... %zu frames", hidden);
        hidden = 0;
        shown++;
        put_frame(page, place);
        if (place == main_place && place->source) PAGE_LINE(page, TONE_PLAIN, "      | %s", place->source);
        size_t repeated = recursion_length(stack.places, i + 1, count);
        if (repeated) PAGE_LINE(page, TONE_FAINT, "    ... %zu more frames of this recursion", repeated);
        i += repeated;
    }
    if (hidden && shown >= SHOWN_FRAMES)
        PAGE_LINE(page, TONE_FAINT, "    ... %s", units_of(page->arena, (int64_t)hidden, "frame"));
}

static void put_other_stack(struct page *page, const char *label, struct stack stack) {
    if (!stack.count) return;
    PAGE_LINE(page, TONE_PLAIN, "  %s", label);
    put_stack(page, NULL, stack, false);
}

void page_stacks(struct page *page, const struct finding *finding) {
    if (finding->summed_sites)
        PAGE_LINE(page, TONE_FAINT, "    %s in %s", units_of(page->arena, finding->summed_sites, "site"),
                  finding->module ? finding->module : "generated code");
    if (!finding->summed_sites || stack_users_place(finding->stack))
        put_stack(page, finding->call, finding->stack,
                  finding->facts.kind == KIND_TENSOR || finding->facts.kind == KIND_OBJECT ||
                      finding->is_graph_pool || variable_is_named(finding->variable));
    put_other_stack(page, "First released at", finding->failure.first_release_stack);
    put_other_stack(page, "Allocated at", finding->failure.allocation_stack);
}
