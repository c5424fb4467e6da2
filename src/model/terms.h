/* The terms that the agent, a capture and the findings share. Captures store their numbers, so values may
 * only be added, and only at the end. */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

/* Who made a module. */
enum maker {
    MAKER_OTHER,
    MAKER_LOADER,
    MAKER_RUNTIME, /* libc, the C++ runtime and allocators: they allocate for their callers. */
    MAKER_INTERPRETER,
    MAKER_CUDART,
    MAKER_NVIDIA,
    MAKER_CULEAK,
};

/* Whose record of a run this is. TOOL_PROBE is culeak-probe.exe. */
enum tool { TOOL_CULEAK, TOOL_VALGRIND, TOOL_LSAN, TOOL_SANITIZER, TOOL_WINDOWS, TOOL_PROBE, TOOL_COUNT };

/* Why NVML may have no figure for a process. */
enum nvml_state { NVML_NOT_ASKED, NVML_MISSING, NVML_FAILED, NVML_ANSWERED, NVML_STATE_COUNT };

/* Whether the driver's requests to the kernel could be read. */
enum request_state { REQUESTS_UNSEEN, REQUESTS_READ, REQUESTS_UNKNOWN_LAYOUT, REQUEST_STATE_COUNT };

/* What the resident size is made of. */
enum host_part {
    HOST_IN_USE, /* Blocks, with the allocator's headers. */
    HOST_IDLE,   /* Freed, and kept by the allocator. */
    HOST_MAPPED,
    HOST_STACKS,
    HOST_FILES,
    HOST_DRIVERS, /* Pinned memory, and what the driver shares with the GPU. */
    HOST_OWN,
    HOST_UNEXPLAINED,
    HOST_PART_COUNT
};

enum site_flags {
    SITE_RECLAIMED = 1,       /* Counts what was still open when its context ended. */
    SITE_UNSCANNABLE = 2,     /* The handle is a small integer. */
    SITE_VIA_CUDART = 4,      /* The CUDA runtime made the driver call. */
    SITE_POOL_SEGMENT = 8,    /* A pool hands out pieces of it. */
    SITE_EMERGENCY_POOL = 16, /* Proved to be libstdc++'s. */
    SITE_CONSTRUCTOR = 32,    /* Called directly by a load-time constructor. */
    SITE_LOADER = 64,
    SITE_IGNORED = 128,      /* Counts what the program passed to culeak_ignore. */
    SITE_UNJUDGED = 256,     /* A log lists it as open, without saying whether it is lost. */
    SITE_UNLISTED = 512,     /* Only a log's totals count it. */
    SITE_IN_CAPTURE = 1024,  /* It was made while a CUDA graph was being captured. */
    SITE_HAS_TENSORS = 2048, /* The agent has it on its list for peaks. */
    SITE_CUT_STACK =
        4096, /* A log has it as lost, with a stack that stops before it shows who made the call. */
    SITE_STEADY_SUM = 8192, /* It sums sites of which none rose alone. */
    SITE_AGENTS_FLAGS = (SITE_UNJUDGED - 1) | SITE_IN_CAPTURE | SITE_HAS_TENSORS,
};

enum series_source {
    SERIES_MARK,
    SERIES_NVTX,
    SERIES_STEP,
    SERIES_CONTEXT,
    SERIES_LOAD,
    SERIES_BEAT,
    SERIES_TIME,
    SERIES_SHUTDOWN, /* One sample, taken as the program stopped working and before it cleared up. */
    SERIES_SOURCE_COUNT
};

enum reach { REACH_LOST, REACH_INDIRECT, REACH_POSSIBLE, REACH_REACHABLE, REACH_COUNT };

enum interior {
    INTERIOR_NONE,
    INTERIOR_UNKNOWN,
    INTERIOR_NEW_ARRAY,
    INTERIOR_LENGTH_PREFIX,
    INTERIOR_BASE_CLASS,
    INTERIOR_STD_STRING,
    INTERIOR_LIST_NODE,
    INTERIOR_ALIGNED,
    INTERIOR_COUNT
};

enum result_flags {
    RESULT_THREAD_EXITED = 1,
    RESULT_ONLY_NVIDIA = 2,
    RESULT_CYCLE = 4,             /* Lost, and pointed to by something that it holds itself. */
    RESULT_UNTRACED = 8,          /* Nobody looked for a pointer to it, as in another tool's log. */
    RESULT_STALE_HOLDER = 16,     /* The global that has its address had that before it was made. */
    RESULT_HELD_AT_SHUTDOWN = 32, /* It was lost only as the process exited, and CUDA shut down. */
};

enum root {
    ROOT_NONE,
    ROOT_GLOBAL,
    ROOT_THREAD,
    ROOT_MAPPING,
    ROOT_LOADER,
    ROOT_IGNORED,
    ROOT_INHERITED,
    ROOT_WAITING, /* No holder, but where a thread waits. */
    ROOT_DEVICE_VARIABLE,
    ROOT_EPOLL,
    ROOT_COUNT
};

enum mistake {
    MISTAKE_UNKNOWN,
    MISTAKE_ADDRESS_OF,
    MISTAKE_TRUNCATED,
    MISTAKE_INTERIOR,
    MISTAKE_WRONG_CALL,
    MISTAKE_TWICE,
    MISTAKE_IN_CALLBACK,
    MISTAKE_AFTER_RESET,
    MISTAKE_FREED_REGISTERED,
    MISTAKE_UNMAPPED_REGISTERED,
    MISTAKE_SHUTDOWN,
    /* These two are only hints. */
    MISTAKE_NULL,
    MISTAKE_GIVEN_TO_CALLBACK,
    MISTAKE_COUNT
};

/* The texts of a path from a Python variable. */
enum path_text {
    PATH_HOLDER,    /* As far as the container that piles up: probe.seen[*] */
    PATH_WHOLE,     /* probe.seen[*][*] */
    PATH_SCOPE,     /* The function whose local it begins with. */
    PATH_CONTAINER, /* The types of the longest container on it, and of what that contains. */
    PATH_ITEM,
    PATH_SHAPE, /* float32 [8, 128] */
    PATH_CYCLE, /* Batch.on_done.__self__ */
    PATH_TEXT_COUNT
};

/* Python's objects of this size are each recorded, and with --sample so are host blocks. Of smaller ones, one
 * in each period is. */
enum { EXACT_OBJECT_BYTES = 16 << 10, SAMPLE_PERIOD_BYTES = 128 << 10 };

/* What a path goes through. */
enum path_ways {
    WAY_VIEW = 1,
    WAY_GRAPH = 2,
    WAY_GRADIENT = 4,
    WAY_CLOSURE = 8,
    WAY_TRACEBACK = 16,
    WAY_NATIVE = 32,        /* The native part of its last object; or with no texts, native code alone. */
    WAY_OUT_OF_MEMORY = 64, /* No way, but the moment of the look. */
    WAY_LIBRARY = 128,      /* It begins at a library's variable. */
    WAYS_END = 256
};

/* What some tensors of a site were seen to do. */
enum tally_meaning {
    TALLY_PEAK,         /* They were there at the highest peak. */
    TALLY_COLLECTED,    /* One run of the cycle collector freed them. */
    TALLY_UNUSED_GRAPH, /* A graph saved them, and was dropped with no backward() in their life. */
    TALLY_PINS,         /* When the pool ran out, they kept segments with these idle bytes. */
    TALLY_MEANING_COUNT
};

enum ending { END_RUNNING, END_EXIT, END_SIGNAL, END_EXEC };

/* Stands in for a build id that the linker left out. Captures store it, so it may not change. */
static inline uint64_t module_file_stamp(const struct stat *file) {
    uint64_t time_ns = (uint64_t)file->st_mtim.tv_sec * 1000000000 + (uint64_t)file->st_mtim.tv_nsec;
    return (time_ns + (uint64_t)file->st_size * 0x9e3779b97f4a7c15u) % (1ull << 55) + 1;
}
