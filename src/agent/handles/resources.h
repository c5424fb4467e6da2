/* The open GPU resources and pool pieces, by handle. Needs agent_enter unless noted.
 * A counted reference is one more record with the same handle. */
#pragma once

#include "agent/agent.h"
#include "agent/os/os.h"

/* A family is the resources that one call can release. It is a kind, or one of these for the agent's own
 * notes. */
enum {
    FAMILY_VMM_USE = KIND_COUNT, /* A handle, mapping or descriptor that keeps `target`'s memory alive. */
    FAMILY_VMM_BINDING,          /* Keeps `target`'s memory alive too. See cuda/multicast.c. */
    FAMILY_LATE_HANDLE,          /* See cuda/nccl.c. */
    FAMILY_POOL_PLACE,
    FAMILY_GRAPH_ALLOCATION,
    FAMILY_GRAPH_EFFECT,
    FAMILY_CAPTURE_TARGET,
    FAMILY_KERNEL_OBJECT, /* See cuda/requests.c. */
    FAMILY_LIVE_CONTEXT,
    FAMILY_EARLY_CLAIM,
    FAMILY_DEVICE_VARIABLE,
    FAMILY_SAMPLED_OBJECT, /* It stands for `target` of them. */
    FAMILY_FREE
};

struct resource {
    uintptr_t value;
    uintptr_t scope;      /* The context or handle that it ends with, or 0. */
    uint64_t bytes;       /* As counted. */
    uint64_t span_bytes;  /* Of the addresses from `value`, or 0 for a handle. */
    uintptr_t pool;       /* The pool that async memory was asked of, or 0 for the default. */
    uintptr_t slot;       /* Where the call put a handle that is only a small integer. */
    uintptr_t stale_slot; /* A global that had this address already, from an earlier allocation. */
    uint32_t site;
    uint32_t target; /* Its meaning depends on the family. */
    uint32_t next;
    int tid;
    uint32_t saved; /* See cuda/contents.h. */
    uint8_t family;
    bool is_saved; /* An autograd graph was seen to hold this tensor. `target` has scripts_backward_count from
                      its birth. */
    bool was_held; /* Something still led to it as exit began. */
};

_Static_assert(FAMILY_FREE <= UINT8_MAX, "a family fits its field");
_Static_assert(sizeof(struct resource) <= 80, "GCC clears anything larger with a slow string instruction");

static inline unsigned resources_family(enum kind kind) {
    return kind == KIND_MANAGED || kind == KIND_IPC ? KIND_DEVICE : kind;
}

void resources_add(struct resource resource);
void resources_put_back(struct resource resource);
/* Adds to its site's totals, which takes the lock, or subtracts from them, which does not. */
void resources_count(const struct resource *resource, int sign);

/* These take the newest match. A scope of 0 matches any. Taking does not change the site's totals. */
bool resources_find(unsigned family, uintptr_t value, struct resource *found);
bool resources_take(unsigned family, uintptr_t value, uintptr_t scope, struct resource *taken);
bool resources_take_any_memory(uintptr_t value, struct resource *taken);

bool resources_ignore(uintptr_t value);
void resources_end_scope(uintptr_t scope, bool as_reclaimed);

/* Records who holds the GPU's memory, the first time. Enters the agent itself. */
void resources_note_out_of_memory(uint32_t site, uint64_t size_bytes, uint64_t card_used_bytes);

/* A pool that the driver refuses gives back what it can, and asks again. This forgets a refusal that the
 * thread has just had. */
void resources_forget_out_of_memory(void);

/* For changes of several steps. Index 0 is no resource, and an addition may move them all. */
extern struct lock resources_lock;
struct resource *resources_all(size_t *count); /* Also with threads stopped. */
struct resource *resources_find_locked(unsigned family, uintptr_t value, uintptr_t scope);
struct resource *resources_find_any_locked(uintptr_t value);
struct resource *resources_next_locked(const struct resource *match);
uint32_t resources_insert_locked(struct resource resource);
void resources_add_locked(const struct resource *resource); /* Counts it too. */
void resources_remove_locked(struct resource *resource);

void resources_reset_in_child(void);
