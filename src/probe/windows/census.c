#include "probe/windows/census.h"

#include <windows.h>

enum { MAX_HEAPS = 1024 };

static bool add_heap(HANDLE heap, struct total *totals) {
    PROCESS_HEAP_ENTRY entry = {0};
    bool is_locked = HeapLock(heap);
    while (HeapWalk(heap, &entry)) {
        if (!(entry.wFlags & PROCESS_HEAP_ENTRY_BUSY)) continue;
        struct total *total = &totals[stacks_find(entry.lpData, entry.cbData)];
        total->bytes += entry.cbData;
        total->blocks++;
    }
    bool is_whole = GetLastError() == ERROR_NO_MORE_ITEMS;
    if (is_locked) HeapUnlock(heap);
    return is_whole;
}

bool census_take(struct total totals[MAX_STACKS]) {
    HANDLE heaps[MAX_HEAPS];
    DWORD count = GetProcessHeaps(MAX_HEAPS, heaps);
    bool is_whole = count > 0 && count <= MAX_HEAPS;
    for (DWORD i = 0; is_whole && i < count; i++) is_whole = add_heap(heaps[i], totals);
    return is_whole;
}
