/* The loaded modules. Entries never move, so reading is safe anywhere; the rest needs agent_enter. */
#pragma once

#include <link.h>

#include "agent/agent.h"
#include "agent/os/os.h"

/* What cuda/cudart.c has found out about a CUDA runtime within a module. */
struct linked_cudart {
    enum { CUDART_NOT_SOUGHT, CUDART_ABSENT, CUDART_LIKELY } presence;
    unsigned asker_count;
    unsigned asker;      /* The number of the function that fills its table, or 0 until that is known. */
    struct range filler; /* That function. */
    struct range code;   /* Empty in NVIDIA's modules. */
    bool is_guessed;     /* With no symbols, `code` spans the addresses that were seen to call the driver. */
};

struct module {
    struct range span; /* Empty once unloaded. The loader's leaves out its data. */
    uintptr_t bias;
    const ElfW(Phdr) * headers;
    size_t header_count;
    const uint8_t *eh_frame_hdr;
    uintptr_t init, fini;
    const char *loader_name; /* The loader frees this when it unloads the module. */
    uint32_t id;             /* In the ledger, and the same for each load of one file. */
    uint32_t serial;         /* Differs for each load. */
    enum maker maker;

    struct linked_cudart cudart;
};

/* Changes whenever an address may have changed its meaning. */
extern unsigned modules_epoch;
extern unsigned modules_nvidia_unloads;
extern struct range modules_loader_span;

/* Covers every module that is_foreign_calls, and whatever lies between them. Empty if there is none. */
extern struct range modules_foreign_calls_span;

extern struct lock modules_lock;

void modules_init(void);
void modules_reset_in_child(void);

/* Asks the loader if need be, so no lock may be held. NULL for generated code. */
struct module *modules_find(uintptr_t address);

/* Only among those already seen. */
struct module *modules_find_known(uintptr_t address);

/* Adds whatever module starts here. For the scan, which can't ask the loader. */
void modules_add_mapped(uintptr_t start, const char *path);

struct module *modules_all(size_t *count);
struct ledger_module *module_record(const struct module *module);
const char *module_path(const struct module *module);

/* Copies `cudart.code` into the ledger. */
void modules_publish_cudart(const struct module *module);

/* To be called with each block that the loader frees. */
void modules_notice_free(const void *block);

/* Asks the loader instead, for a program whose own free bypasses the agent. */
void modules_forget_unloaded(void);
