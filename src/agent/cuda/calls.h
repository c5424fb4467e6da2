/* The table of hooked calls, and what their handlers share. A handler runs outside agent_enter, so that the
 * driver's own allocations are recorded, and enters only to record. */
#pragma once

#include "agent/handles/resources.h"
#include "agent/sites/sites.h"

enum call_flags {
    IN_CONTEXT = 1,    /* It ends with the current context. */
    SMALL_INTEGER = 2, /* The handle can't be scanned for, and is unique only within its context or scope. */
    INT32 = 4,
    GIVEN = 8,        /* The handle is an input of the creation. */
    BY_ADDRESS = 16,  /* The release takes the handle's address. */
    SCOPED = 32,      /* The other argument is the handle that this one belongs to. */
    IN_SESSION = 64,  /* It ends when the program shuts its library down. */
    RETURNED = 128,   /* The call returns the handle, or NULL, in place of a status. */
    NO_STATUS = 256,  /* The call returns nothing. */
    UNEXPORTED = 512, /* Another maker's library has this name too. See unexported.c. */
};
enum { NONE = -1 };

struct hooked;
typedef int call_handler(struct hooked *hooked);

struct call_row {
    struct call call;
    call_handler *handler;
    int version;
    enum kind kind;
    int8_t handle_argument, other_argument;
    uint16_t flags;
};

extern struct call_row call_rows[];
extern const size_t call_row_count;

/* One call in progress. */
struct hooked {
    struct call_row *row;
    void *real;
    const struct call_arguments *arguments;
    struct caller caller;
    bool via_cudart;
    const char *name;           /* As it was looked up, where the row does not say. */
    const struct hooked *outer; /* The hooked call that this one serves, or NULL. */
    uintptr_t *result;          /* Where forwarding leaves the whole word that the caller will get. */
};

#define CALL(symbol, version, handler, ...) call_handler on_##handler;
#include "catalog/calls.def"
#undef CALL

/* 0 for NONE. With a branch here, the linter's analyzer takes every argument for a null pointer. */
static inline uintptr_t hooked_word(const struct hooked *hooked, int index) {
    uintptr_t mask = ~(uintptr_t)(index >> 31);
    return hooked->arguments->word[(uintptr_t)index & mask] & mask;
}
static inline uintptr_t hooked_handle(const struct hooked *hooked) {
    return hooked_word(hooked, hooked->row->handle_argument);
}
static inline uintptr_t hooked_other(const struct hooked *hooked) {
    return hooked_word(hooked, hooked->row->other_argument);
}

/* Returns the status, which is 0 for a call that has none. */
int hooked_forward(const struct hooked *hooked);

/* Forwards, and notes that what the call allocates belongs to `site`'s resource. */
int hooked_forward_under(const struct hooked *hooked, uint32_t site);

/* An NCCL call that is still in progress counts too. */
bool hooked_succeeded(const struct hooked *hooked, int status);

uint32_t hooked_site(const struct hooked *hooked, enum kind kind, int device);

/* Forwards a creation. On success `made` is filled in, but not yet recorded. `device` may be CURRENT_DEVICE.
 */
enum { CURRENT_DEVICE = -2 };
int hooked_create(const struct hooked *hooked, enum kind kind, int device, uint64_t size_bytes,
                  struct resource *made);
void hooked_record(const struct resource *made);

/* Forwards a release. `released->site` is 0 if it failed, or the resource was not known. */
int hooked_release(const struct hooked *hooked, struct resource *released);

/* The call that a resource is recorded under: this one, or the library's that makes it for its caller. */
const struct hooked *for_caller_origin(const struct hooked *hooked);

/* Whether work on this stream is being captured into a graph rather than done. */
bool graphs_is_capturing(const struct hooked *hooked, uintptr_t stream);

/* Notes an allocation that happens only when its graph is launched. */
void graphs_note_allocation(struct resource allocation);

/* Drops the physical memory's mappings into an array. */
void vmm_forget_array(uintptr_t array);

/* The calling thread's context and its device, or 0 and -1. */
uintptr_t contexts_current(int *device);

/* Asks the driver how full the card is. Enters the agent itself. */
void calls_note_out_of_memory(uint32_t site, uint64_t size_bytes);
