/* What supervisor.c knows of a run, which interim.c makes captures of while it goes on. */
#pragma once

#include "record/aside.h"
#include "record/checkpoint_pace.h"
#include "record/extract.h"
#include "record/launch.h"
#include "record/memory_watch.h"
#include "record/supervisor.h"
#include "record/workspace.h"

struct watched {
    struct watched *next;
    struct ledger ledger;
    struct timeline timeline;
    struct site_frames checkpoint_frames;
    unsigned snapshot_count;
};

/* A program that a process started, which should have a ledger of its own. */
struct spawn {
    const char *path; /* Empty for a fork. */
    int pid;
    int64_t time_ns, parent;
};

struct supervisor {
    struct recording *recording;
    struct arena *arena;
    struct workspace workspace;
    struct child child;
    uint64_t origin_ns;
    struct watched *watched;
    struct map seen_files;
    struct map image_starts; /* By pid, when its latest program began, plus 1. */
    struct map fork_starts;  /* Likewise, when it was forked. */
    ARRAY(struct spawn) spawns;
    struct checkpoint_pace checkpoints;
    struct memory_watch memory;
    const char *near_limit_path; /* Of the snapshot that was taken there, if one was. */
    struct aside namer, observer;
};

/* Writes the capture that a process's finished scan was asked for. */
void interim_serve_snapshot(struct supervisor *supervisor, struct watched *lead);

/* Does whatever is due: a checkpoint, a snapshot near the memory limit, or a call of the observer. */
void interim_tend(struct supervisor *supervisor);

/* Ends that work, and adds what it has learnt to the final capture. */
void interim_finish(struct supervisor *supervisor);
