/* The ledger: one shared file per process image, written by the agent and read by the command.
 *
 * It is a header and a heap of chunks and texts. A reference is a file offset in units of 8 bytes. Tables
 * grow by chunks of doubling size, so rows never move. Row 0 of each table is unused, and id 0 means "none".
 * Both sides come from one build, so this layout may change freely; the capture is the lasting format. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include "model/gaps.h"
#include "model/terms.h"

#define LEDGER_MAGIC 0x31676465646c7563ull
#define LEDGER_FOLDER_VARIABLE "CULEAK_LEDGERS"
#define LEDGER_SAMPLE_VARIABLE "CULEAK_SAMPLE"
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
    LEDGER_MAX_CONTEXTS = 32,
    /* glibc keeps this signal for setuid() and lets no program block, catch or wait for it. */
    LEDGER_SIGNAL = 33,
    LEDGER_SIGNAL_STOP = 0x63756c73,
    LEDGER_SIGNAL_SNAPSHOT = 0x63756c70,
    LEDGER_SIGNAL_RESUME = 0x63756c72,
    LEDGER_TOKEN_NUMBERS = 1024,
};

typedef uint32_t ledger_ref;

struct ledger_module {
    ledger_ref path, build_id;
    uint32_t maker;
    uint32_t unloads;
    uint64_t cudart_start, cudart_end; /* Offsets of a statically linked CUDA runtime. */
    uint64_t file_stamp;
    bool is_driver;        /* Of MAKER_NVIDIA: the driver, rather than a library above it. */
    bool is_foreign_calls; /* Scripts call native code through it, as with ctypes. */
};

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

/* A step on a path from a root: the root itself, or a block of `site`. */
struct ledger_trail {
    uint32_t parent, site;
    uint32_t root;
    uint32_t module;
    union {
        uint32_t first;  /* For a block, the step that its path begins with. */
        uint64_t offset; /* Of a global in its module, or of where a thread waits. */
        char thread_name[16];
    };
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

/* How a Python variable leads to some of a site's blocks. A site's rows from one look are together. A row
 * with no site has all that a variable holds in an attached process, and `count` is then 1 if that is on a
 * GPU. */
struct ledger_path {
    uint32_t site, look, ways;
    ledger_ref texts[PATH_TEXT_COUNT];
    uint64_t containers, length, count, bytes;
};

struct ledger_tally {
    uint32_t site, meaning, occasions, occasion;
    uint64_t count, bytes;
    uint64_t latest_count, latest_bytes; /* Of the latest occasion. */
};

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
    X(PATHS, struct ledger_path)                                                                             \
    X(TALLIES, struct ledger_tally)                                                                          \
    X(PEAK, struct ledger_change)                                                                            \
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

/* A place where contexts are made. */
struct ledger_context {
    uint32_t site, has_run_kernel;
    char thread_name[16];
};

enum snapshot_step { SNAPSHOT_IDLE, SNAPSHOT_CLAIMED, SNAPSHOT_SCANNED, SNAPSHOT_WRITTEN, SNAPSHOT_FAILED };

/* The agent's two functions for a process that loads it while running. See start/late.c. */
#define LEDGER_ATTACH_SYMBOL "culeak_attach"
#define LEDGER_RESUME_SYMBOL "culeak_resume_call"
enum attach_answer { ATTACH_DONE, ATTACH_TAKEN, ATTACH_NO_LEDGER, ATTACH_NO_THREAD };

/* The command takes the steps that end in ASKED, and the agent the others. */
enum attach_step {
    ATTACH_NONE,
    ATTACH_RECORDING,
    ATTACH_LOOK_ASKED,
    ATTACH_LOOKED,
    ATTACH_STOP_ASKED,
    ATTACH_STOPPED
};

/* What has been freed of all that an attached process had before. */
struct ledger_earlier {
    uint64_t host_bytes, gpu_bytes;
};

struct ledger_attachment {
    uint32_t step;
    int32_t tid; /* Of the agent's own thread, which an exit or an exec ends. */
    uint32_t has_python, has_looked;
    struct ledger_earlier earlier;
};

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
    uint64_t out_of_memory_bytes, out_of_memory_used_bytes, out_of_memory_ns;

    uint64_t peak_bytes, peak_ns; /* Of all tensors. PEAK has their sites at about that moment. */
    uint64_t pinned_in_use_bytes;
    uint32_t knows_pinned_use;

    /* The processor time that looks for holders took, and where the present one began, or 0. */
    uint64_t paused_cpu_ns, pause_began_cpu_ns;

    uint32_t request_state, requests_under_way;
    uint64_t last_request_ns;
    uint64_t parts_ns, part_bytes[HOST_PART_COUNT]; /* Of the resident size. */
    struct ledger_context contexts[LEDGER_MAX_CONTEXTS];

    struct ledger_table tables[LEDGER_TABLE_COUNT];
    struct ledger_device devices[LEDGER_MAX_DEVICES];
    struct ledger_call snapshot_call; /* What a request's signal will cut short. */
    uint32_t snapshot_is_brief;       /* Quiet host sites are summed per module. */
    uint32_t
        snapshot_is_of_job; /* For a request from outside; else it is of the process and its descendants. */
    char snapshot_path[LEDGER_PATH_BYTES];
    struct ledger_attachment attachment;
    uint64_t launches; /* Apart from the fields that every thread reads. */
};

/* A look is none of the program's work, and must not pass for a time in which nothing grew. */
static inline uint64_t ledger_own_cpu_ns(const struct ledger_header *header, uint64_t cpu_ns) {
    uint64_t began_ns = __atomic_load_n(&header->pause_began_cpu_ns, __ATOMIC_ACQUIRE),
             paused_ns = header->paused_cpu_ns;
    if (began_ns && began_ns < cpu_ns) cpu_ns = began_ns;
    return paused_ns < cpu_ns ? cpu_ns - paused_ns : 0;
}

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
