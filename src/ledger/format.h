/* The ledger: one shared file per process image, written by the agent and read by the command.
 *
 * It is a header and a heap of chunks and texts. A reference is a file offset in units of 8 bytes. Tables
 * grow by chunks of doubling size, so rows never move. Row 0 of each table is unused, and id 0 means "none".
 * Both sides come from one build, so this layout may change freely; the capture is the lasting format. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>

#define LEDGER_MAGIC 0x31676465646c7563ull
#define LEDGER_FOLDER_VARIABLE "CULEAK_LEDGERS"
#define LEDGER_FOLDER_PREFIX "culeak-ledgers."
#define LEDGER_SUFFIX ".ledger" /* After the pid, a dot and start_ns. */
#define LEDGER_MAX_BYTES ((size_t)4 << 30)

/* Without this, AddressSanitizer's shared runtime refuses to start behind the agent. */
#define LEDGER_ASAN_OPTION "verify_asan_link_order=0"

/* The innermost launcher first: torchrun under srun has both. */
#define LEDGER_RANK_VARIABLES                                                                                \
    { "RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID" }

enum {
    LEDGER_FIRST_CHUNK_ROWS = 64,
    LEDGER_CHUNKS = 22,
    LEDGER_PATH_BYTES = 4096,
    LEDGER_MAX_DEVICES = 64,
    /* glibc keeps this signal for setuid() and lets no program block, catch or wait for it. */
    LEDGER_SIGNAL = 33,
    LEDGER_SIGNAL_STOP = 0x63756c73,
    LEDGER_SIGNAL_SNAPSHOT = 0x63756c70,
    LEDGER_TOKEN_NUMBERS = 1024,
};

typedef uint32_t ledger_ref;

struct ledger_module {
    ledger_ref path, build_id;
    uint32_t maker;
    uint32_t unloads;
    uint64_t cudart_start, cudart_end; /* Offsets of a statically linked CUDA runtime. */
    uint64_t file_stamp;
};

/* Stands in for a build id that the linker left out. Captures store it, so it may not change. */
static inline uint64_t ledger_file_stamp(const struct stat *file) {
    uint64_t time_ns = (uint64_t)file->st_mtim.tv_sec * 1000000000 + (uint64_t)file->st_mtim.tv_nsec;
    return (time_ns + (uint64_t)file->st_size * 0x9e3779b97f4a7c15u) % (1ull << 55) + 1;
}

/* A return address, or with LEDGER_SCRIPT_MODULE a ledger_script_frame's reference. Module 0 is JIT code. */
struct ledger_frame {
    uint32_t module;
    uint32_t is_exact; /* Interrupted by a signal, so not an address after a call. */
    uint64_t offset;
};
#define LEDGER_SCRIPT_MODULE UINT32_MAX

struct ledger_script_frame {
    ledger_ref language, function, file;
    uint32_t line;
    uint32_t is_entry; /* The outermost of the frames that one native call of the interpreter runs. */
};

/* Stacks share their outer frames. A stack's id is that of its innermost node. */
struct ledger_node {
    uint32_t parent, frame;
};

enum site_flags {
    SITE_RECLAIMED = 1,       /* Counts what was still open when its context ended. */
    SITE_UNSCANNABLE = 2,     /* The handle is a small integer. */
    SITE_VIA_CUDART = 4,      /* The CUDA runtime made the driver call. */
    SITE_POOL_SEGMENT = 8,    /* A pool hands out pieces of it. */
    SITE_EMERGENCY_POOL = 16, /* Proved to be libstdc++'s. */
    SITE_CONSTRUCTOR = 32,    /* Called directly by a load-time constructor. */
    SITE_LOADER = 64,
    SITE_IGNORED = 128, /* Counts what the program passed to culeak_ignore. */
    SITE_FLAGS_END = 256,
};

struct ledger_site {
    uint32_t stack, script_stack;
    uint32_t under;  /* The site of the handle whose creation made this. */
    ledger_ref call; /* Two texts: the call's name, then the name of the call that releases it. */
    uint8_t kind;
    int8_t device;
    uint16_t flags;
    union {
        uint32_t evidence_offset; /* Of a host site: where the module records its emergency pool. */
        uint32_t peak_beat;       /* Of any other: the row of BEATS that follows its peak. */
    };
    int64_t count, bytes;
    uint64_t allocations;
};

/* What one thread has not yet added to a site. Slot i holds a site whose id is i modulo the slot count. */
enum { LEDGER_COUNTER_BITS = 11, LEDGER_COUNTERS = 1 << LEDGER_COUNTER_BITS };
union ledger_counter {
    uint64_t word;
    struct {
        uint8_t allocations, frees;
        uint16_t site_high;
        int32_t bytes;
    };
};

static inline uint32_t ledger_counter_site(union ledger_counter counter, uint32_t slot) {
    return (uint32_t)counter.site_high << LEDGER_COUNTER_BITS | slot;
}

struct ledger_thread {
    ledger_ref counters;
};

enum series_source {
    SERIES_MARK,
    SERIES_NVTX,
    SERIES_STEP,
    SERIES_CONTEXT,
    SERIES_LOAD,
    SERIES_BEAT,
    SERIES_TIME
};

struct ledger_series {
    ledger_ref name;
    uint32_t source;
    uint64_t cycles, next_sample;
    uint64_t last_ns, last_launches;
};

struct ledger_moment {
    uint64_t time_ns, cpu_ns, launches;
};

/* A sample holds the changes since the one before it, of whichever series. */
struct ledger_sample {
    uint32_t series, changes_end;
    uint64_t cycle;
    struct ledger_moment moment;
};

struct ledger_change {
    uint32_t site;
    int64_t count, bytes;
    uint64_t allocations;
};

/* A GPU site just after one of its own allocations. */
struct ledger_beat {
    struct ledger_change totals;
    uint64_t time_ns, launches;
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

enum result_flags { RESULT_THREAD_EXITED = 1, RESULT_ONLY_NVIDIA = 2 };

struct ledger_result {
    uint32_t site;
    uint32_t leader; /* For REACH_INDIRECT, the site of the lost thing that holds these. */
    uint32_t trail;  /* What holds one of these. */
    uint8_t reach, interior, flags;
    uint64_t interior_offset;
    uint64_t count, bytes;
};

/* Folds a result into the scan's seal, which begins as LEDGER_MAGIC. Results that were wiped would otherwise
 * read as a program with no leaks. */
static inline uint64_t ledger_seal(uint64_t seal, const struct ledger_result *result) {
    uint64_t identity = (uint64_t)result->leader << 34 ^ (uint64_t)result->reach << 26 ^ result->site;
    return (seal + identity * 0x9e3779b97f4a7c15u + result->count * 0xd6e8feb86659fd93u + result->bytes) * 33;
}

enum root {
    ROOT_NONE,
    ROOT_GLOBAL,
    ROOT_THREAD,
    ROOT_MAPPING,
    ROOT_LOADER,
    ROOT_IGNORED,
    ROOT_INHERITED,
    ROOT_COUNT
};

/* A step on a path from a root: the root itself, or a block of `site`. */
struct ledger_trail {
    uint32_t parent, site;
    uint32_t root;
    uint32_t module;
    union {
        uint32_t first;  /* For a block, the step that its path begins with. */
        uint64_t offset; /* Of a global in its module. */
        char thread_name[16];
    };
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
    MISTAKE_COUNT
};

struct ledger_misuse {
    uint32_t site, meant_site, first_release_stack;
    uint32_t mistake;
    int32_t error;
    uint64_t offset, bytes, count;
};

/* A program that this process started or, with an empty path, a fork. The command checks that a ledger
 * followed. */
struct ledger_spawn {
    ledger_ref next, path;
    int32_t pid;
    uint32_t failed;
    uint64_t time_ns;
};

/* X(identifier, message) */
#define GAP_TABLE(X)                                                                                         \
    X(LEDGER_FULL,                                                                                           \
      "the ledger could not grow (a full disk or a low limit), so some allocations went unseen")             \
    X(NO_MEMORY, "culeak's tables ran out of memory, so some allocations went unseen")                       \
    X(TOO_MANY_SITES, "there were more allocation stacks than culeak can hold")                              \
    X(OWN_ALLOCATOR, "the program has its own malloc, which bypasses culeak, so its heap went unseen")       \
    X(SCAN_FAILED, "the scan could not read the process's memory or /proc")                                  \
    X(THREAD_RAN_ON, "a thread would not stop for the scan")                                                 \
    X(UNTRACKED_CALL, "the program used a CUDA call whose resources culeak does not track")                  \
    X(BYPASSED, "a library was loaded in a way that bypasses culeak's hooks")                                \
    X(CHILD_UNSEEN, "a forked child could not make a ledger (it changed user, or has no free descriptor)")   \
    X(HOOK_ABANDONED, "a signal handler left malloc without returning, so later allocations went unseen")    \
    X(LOCK_STUCK, "a thread was suspended inside malloc, so later mappings went unseen")                     \
    X(DEEP_BOUND, "a library loaded with RTLD_DEEPBIND may have called CUDA unseen")                         \
    X(SCRIPT_FRAMES, "the interpreter's version is unknown, so its frames are missing")

enum gap {
#define X(identifier, message) GAP_##identifier,
    GAP_TABLE(X)
#undef X
        GAP_COUNT
};

enum ending { END_RUNNING, END_EXIT, END_SIGNAL, END_EXEC };

/* X(identifier, row type) */
#define LEDGER_TABLES(X)                                                                                     \
    X(MODULES, struct ledger_module)                                                                         \
    X(FRAMES, struct ledger_frame)                                                                           \
    X(NODES, struct ledger_node)                                                                             \
    X(SITES, struct ledger_site)                                                                             \
    X(THREADS, struct ledger_thread)                                                                         \
    X(SERIES, struct ledger_series)                                                                          \
    X(SAMPLES, struct ledger_sample)                                                                         \
    X(CHANGES, struct ledger_change)                                                                         \
    X(BEATS, struct ledger_beat)                                                                             \
    X(RESULTS, struct ledger_result)                                                                         \
    X(TRAILS, struct ledger_trail)                                                                           \
    X(MISUSES, struct ledger_misuse)                                                                         \
    X(HOLDERS, struct ledger_change)

enum ledger_table_id {
#define X(identifier, type) LEDGER_##identifier,
    LEDGER_TABLES(X)
#undef X
        LEDGER_TABLE_COUNT
};

struct ledger_table {
    uint32_t last; /* The id of the last complete row. */
    ledger_ref chunks[LEDGER_CHUNKS];
};

struct ledger_device {
    uint64_t total_bytes, pool_idle_bytes;
    ledger_ref name;
};

enum snapshot_step { SNAPSHOT_IDLE, SNAPSHOT_CLAIMED, SNAPSHOT_SCANNED, SNAPSHOT_WRITTEN, SNAPSHOT_FAILED };

/* A system call that a thread was seen to be in. */
struct ledger_call {
    uint32_t token;          /* From ledger_call_token, or 0. */
    uint64_t first_argument; /* On aarch64 the call's result replaces it. */
};

struct ledger_header {
    uint64_t magic; /* Written last. */
    uint64_t used_bytes;
    int32_t pid, parent_pid;
    uint32_t is_fork;
    int32_t rank;
    ledger_ref program, arguments;
    uint32_t arguments_bytes;
    uint64_t start_ns, end_ns;
    uint32_t ending;
    int32_t status; /* The exit status or the signal. */
    uint32_t uses_cuda, driver_version;
    uint32_t gaps;
    ledger_ref gap_details[GAP_COUNT];
    ledger_ref spawns;
    struct ledger_moment shutdown;

    uint32_t scan_sequence; /* Odd while a scan rewrites RESULTS and TRAILS. */
    uint32_t scan_is_final;
    uint64_t scan_seal;
    uint64_t resident_bytes; /* As the last scan began. */
    uint32_t takes_signal;   /* LEDGER_SIGNAL would kill a process that has no handler for it. */
    uint32_t snapshot_step;
    int32_t snapshot_owner;

    uint32_t out_of_memory_site; /* HOLDERS has the GPU's memory at that moment. */
    uint64_t out_of_memory_bytes, out_of_memory_ns;

    struct ledger_table tables[LEDGER_TABLE_COUNT];
    struct ledger_device devices[LEDGER_MAX_DEVICES];
    struct ledger_call snapshot_call; /* What a request's signal will cut short. */
    uint32_t snapshot_is_brief;       /* Quiet host sites are summed per module. */
    char snapshot_path[LEDGER_PATH_BYTES];
    uint64_t launches; /* Apart from the fields that every thread reads. */
};

static inline size_t ledger_row_bytes(enum ledger_table_id table) {
    static const uint8_t sizes[] = {
#define X(identifier, type) sizeof(type),
        LEDGER_TABLES(X)
#undef X
    };
    return sizes[table];
}

static inline unsigned ledger_chunk_of(uint32_t id) {
    return 31 - (unsigned)__builtin_clz(id / LEDGER_FIRST_CHUNK_ROWS + 1);
}

static inline size_t ledger_row_in_chunk(uint32_t id, unsigned chunk) {
    return id - (size_t)LEDGER_FIRST_CHUNK_ROWS * ((1u << chunk) - 1);
}

/* Names the system call that a thread is in, with a hash of its arguments, sp and pc: by the time a signal
 * arrives, the thread may be in another. 0 is none. */
static inline uint32_t ledger_call_token(uint64_t number, const uint64_t words[8]) {
    uint64_t hash = 0;
    for (int i = 0; i < 8; i++) hash = (hash ^ words[i]) * 0xd6e8feb86659fd93ull + 1;
    return number < LEDGER_TOKEN_NUMBERS - 1
               ? (uint32_t)(hash >> 42) * LEDGER_TOKEN_NUMBERS + (uint32_t)number + 1
               : 0;
}

/* From the text of /proc/PID/syscall. */
static inline struct ledger_call ledger_call_of(const char *text) {
    uint64_t words[8];
    char *end;
    if (!text || *text < '0' || *text > '9') return (struct ledger_call){0};
    uint64_t number = strtoull(text, &end, 10);
    for (int i = 0; i < 8; i++) words[i] = strtoull(end, &end, 16);
    return (struct ledger_call){ledger_call_token(number, words), words[0]};
}

/* Samples per doubling of a series' length. */
enum { LEDGER_SAMPLES_PER_OCTAVE = 24 };

/* When to sample next. The step varies, since a fixed one can alias a sawtooth into a slow ramp. */
static inline uint64_t ledger_next_sample(uint64_t now) {
    uint64_t stride = now / (LEDGER_SAMPLES_PER_OCTAVE * 3 / 2);
    if (stride < 2) return now + 1;
    return now + stride / 2 + 1 + (now * 0x9e3779b97f4a7c15ull >> 32) % stride;
}
