/* Where a site's resources came from: its stack as the user should see it, whose code made them, and how the
 * user's own code led there. */
#pragma once

#include "model/capture.h"
#include "model/report.h"

struct origin {
    struct stack stack;
    const char *call;
    const char *release; /* NULL unless it is known to be right. */
    const char *trigger;
    enum owner owner;
    const char *module;
    const struct place *line; /* The user's innermost frame, or NULL. */
    enum caller caller;
    enum excuse excuse;      /* From the stack alone. */
    bool is_made_by_runtime; /* By libc or the loader, and not as an allocator does for its caller. */
    bool is_foreign_call;    /* It came through ctypes or its like. */
};

/* Caches each frame's places for one process. */
struct origins {
    struct report *report;
    const struct process *process;
    struct arena *scratch;
    struct stack *frames;
    enum owner *module_owners;
    const char **linked_libraries; /* By module. */
    bool has_linked_libraries;
    uint64_t *node_keys; /* Equal for equal stacks, in whichever process. */
};

/* By node: its stack's identity, which is the same in any capture. `owners` is by module. */
uint64_t *origin_node_keys(const struct process *process, const enum owner *owners, struct arena *scratch);

/* With `owns_program`, the program's own code is the user's even if it is installed. */
void origins_init(struct origins *origins, struct report *report, const struct process *process,
                  bool owns_program, struct arena *scratch);
struct origin origin_of_site(struct origins *origins, const struct site *site);
struct stack origin_stack(struct origins *origins, int64_t node);

/* The same for all that comes from one line of the user's; 0 if there is none. */
uint64_t origin_line_key(const struct origin *origin);

/* Whether the line is in a program that came with the system or the toolkit, and has no source. */
bool origin_is_in_system_program(const struct origin *origin);

/* owner.c */

bool module_is_installed(const struct module *module);
enum owner module_owner(const struct analysis_options *options, const struct module *module);
bool path_is_claimed(const struct analysis_options *options, const char *path);

/* From the native frames: sets the owner, the module and the trigger. */
void origin_find_owner(struct origin *origin, enum kind kind);

/* From the whole stack: sets the line, the caller and the excuse, and settles the release. */
void origin_find_caller(struct arena *arena, struct origin *origin, enum kind kind);

/* Whether one of NVIDIA's libraries made it inside a call that is named like a creation. */
bool origin_may_be_handed_out(const struct origin *origin, enum kind kind);

/* The origin as that call's caller sees it, who owes the release. */
struct origin origin_of_handed_out(struct arena *arena, const struct origin *origin);

/* Whether it is what libc allocates for a new thread. */
bool stack_is_of_new_thread(struct stack stack);
