#include "report/agent_gaps.h"

const char *agent_gap_sentence(enum gap gap) {
    static const char *const sentences[GAP_COUNT] = {
        [GAP_LEDGER_FULL] =
            "the ledger could not grow (a full disk or a low limit), so some allocations went unseen",
        [GAP_NO_MEMORY] = "culeak's tables ran out of memory, so some allocations went unseen",
        [GAP_TOO_MANY_SITES] = "there were more allocation stacks than culeak can hold",
        [GAP_OWN_ALLOCATOR] =
            "the program has its own malloc, which bypasses culeak, so its heap went unseen",
        [GAP_SCAN_FAILED] = "the scan could not read the process's memory or /proc",
        [GAP_THREAD_RAN_ON] = "a thread would not stop for the scan",
        [GAP_UNTRACKED_CALL] = "the program used a CUDA call whose resources culeak does not track",
        [GAP_BYPASSED] = "a library was loaded in a way that bypasses culeak's hooks",
        [GAP_CHILD_UNSEEN] =
            "a forked child could not make a ledger (it changed user, or has no free descriptor)",
        [GAP_HOOK_ABANDONED] =
            "a signal handler left malloc without returning, so later allocations went unseen",
        [GAP_LOCK_STUCK] = "a thread was suspended inside malloc, so later mappings went unseen",
        [GAP_DEEP_BOUND] = "a library loaded with RTLD_DEEPBIND may have called CUDA unseen",
        [GAP_SCRIPT_FRAMES] = "the interpreter's version is unknown, so its frames are missing",
        [GAP_MARK_NAMES] =
            "there were more names of cycles than culeak tells apart, so some growth may be missed",
        [GAP_HISTORY_FULL] = "the log of cycles was full, so growth in later cycles may be missed",
        [GAP_FIXED_LIMIT] =
            "the program went past one of culeak's fixed limits, so findings may be missing or wrong",
        [GAP_RANGE_DEPTH] =
            "NVTX ranges were nested deeper than culeak follows, so growth in the inner ones may be missed",
        [GAP_STACK_DEPTH] = "a stack was deeper than culeak keeps, so the line that began it may be missing",
        [GAP_DEVICE_HEAP] =
            "kernels called malloc, and the device heap that serves them was not checked for leaks",
        [GAP_GPU_UNREAD] =
            "not all GPU memory could be searched for pointers, so what is kept only there may look lost",
        [GAP_NO_CUDA_UNDER_ASAN] =
            ("CUDA could not start under AddressSanitizer, so no GPU code was checked. "
             "Set ASAN_OPTIONS=protect_shadow_gap=0"),
        [GAP_CONFINED] =
            "the program's seccomp filter forbids calls that culeak needs, so it was not fully checked",
        [GAP_SAMPLED] =
            ("with --sample, culeak finds growth but can't tell what is lost. Host blocks under 16 KiB are "
             "estimated, and their growth shows from about 4 MiB"),
    };
    return sentences[gap];
}
