#include "probe/windows/stacks.h"

#include <stdbool.h>
#include <string.h>
#include <windows.h>

#include <psapi.h>

enum { MAX_BLOCKS = 1 << 21, MAX_PROBES = 64, MAX_MODULES = 1024 };

/* The last block that was made at an address. It need not be removed when it is freed. */
struct block {
    const void *address;
    uint32_t size_bytes, stack;
};

static struct block blocks[MAX_BLOCKS];
static struct stack stacks[MAX_STACKS];
static SRWLOCK lock = SRWLOCK_INIT;
static const char *current_call;
static DWORD calling_thread;

static void *(WINAPI *real_allocate)(HANDLE, DWORD, SIZE_T);
static void *(WINAPI *real_reallocate)(HANDLE, DWORD, void *, SIZE_T);

static uint32_t mix(uint64_t hash, const void *pointer) {
    return (uint32_t)((hash ^ (uintptr_t)pointer) * 0x9e3779b97f4a7c15u >> 32);
}

/* NULL if the table is too full there. */
static struct block *slot_of(const void *address) {
    for (uint32_t at = mix(0, address), tries = 0; tries < MAX_PROBES; at++, tries++) {
        struct block *block = &blocks[at % MAX_BLOCKS];
        if (!block->address || block->address == address) return block;
    }
    return NULL;
}

static uint32_t number_of(const struct stack *stack) {
    uint32_t at = mix(0, stack->call);
    for (size_t i = 0; i < stack->frame_count; i++) at = mix(at, stack->frames[i]);
    for (int tries = 0; stack->frame_count && tries < MAX_PROBES; at++, tries++) {
        uint32_t number = at % (MAX_STACKS - 1) + 1;
        if (!stacks[number].frame_count) stacks[number] = *stack;
        if (memcmp(&stacks[number], stack, sizeof *stack) == 0) return number;
    }
    return 0;
}

static bool is_probes_own(const void *address) {
    const char *base = (const char *)GetModuleHandleA(NULL);
    const IMAGE_NT_HEADERS *headers = (const void *)(base + ((const IMAGE_DOS_HEADER *)base)->e_lfanew);
    return (uintptr_t)address - (uintptr_t)base < headers->OptionalHeader.SizeOfImage;
}

/* A stack runs from the hook's caller out to the driver's function that the probe called. */
static void *note(void *address, size_t size_bytes) {
    if (!address) return NULL;
    void *frames[WINDOWS_PROBE_FRAMES];
    size_t count = RtlCaptureStackBackTrace(0, WINDOWS_PROBE_FRAMES, frames, NULL), at = 0;
    struct stack stack = {.call = GetCurrentThreadId() == calling_thread ? current_call : NULL};
    while (at < count && is_probes_own(frames[at])) at++;
    while (at < count && !is_probes_own(frames[at])) stack.frames[stack.frame_count++] = frames[at++];
    AcquireSRWLockExclusive(&lock);
    struct block *block = slot_of(address);
    if (block) *block = (struct block){address, (uint32_t)size_bytes, number_of(&stack)};
    ReleaseSRWLockExclusive(&lock);
    return address;
}

static void *WINAPI allocate(HANDLE heap, DWORD flags, SIZE_T size_bytes) {
    return note(real_allocate(heap, flags, size_bytes), size_bytes);
}

static void *WINAPI reallocate(HANDLE heap, DWORD flags, void *old, SIZE_T size_bytes) {
    return note(real_reallocate(heap, flags, old, size_bytes), size_bytes);
}

/* kernel32's names are forwarded to ntdll's. */
static uintptr_t hook_for(const char *name) {
    if (!strcmp(name, "HeapAlloc") || !strcmp(name, "RtlAllocateHeap")) return (uintptr_t)allocate;
    if (!strcmp(name, "HeapReAlloc") || !strcmp(name, "RtlReAllocateHeap")) return (uintptr_t)reallocate;
    return 0;
}

static void replace(ULONGLONG *slot, uintptr_t hook) {
    MEMORY_BASIC_INFORMATION page;
    if (!hook || *slot == hook || !VirtualQuery(slot, &page, sizeof page)) return;
    /* Some linkers put the table among code, which another thread may be running. */
    bool is_code = page.Protect & (PAGE_EXECUTE_READ | PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY);
    DWORD old;
    if (!VirtualProtect(slot, sizeof *slot, is_code ? PAGE_EXECUTE_READWRITE : PAGE_READWRITE, &old)) return;
    *slot = hook;
    VirtualProtect(slot, sizeof *slot, old, &old);
}

static void hook_module(char *base) {
    const IMAGE_NT_HEADERS *headers = (const void *)(base + ((const IMAGE_DOS_HEADER *)base)->e_lfanew);
    DWORD table = headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress;
    for (const IMAGE_IMPORT_DESCRIPTOR *library = (const void *)(base + table); table && library->Name;
         library++) {
        const IMAGE_THUNK_DATA *name = (const void *)(base + library->OriginalFirstThunk);
        IMAGE_THUNK_DATA *slot = (void *)(base + library->FirstThunk);
        for (; library->OriginalFirstThunk && name->u1.AddressOfData; name++, slot++) {
            if (IMAGE_SNAP_BY_ORDINAL(name->u1.Ordinal)) continue;
            const IMAGE_IMPORT_BY_NAME *import = (const void *)(base + name->u1.AddressOfData);
            replace(&slot->u1.Function, hook_for((const char *)import->Name));
        }
    }
}

void stacks_hook_modules(void) {
    if (!real_allocate) {
        HMODULE ntdll = GetModuleHandleA("ntdll.dll");
        real_allocate = (void *)GetProcAddress(ntdll, "RtlAllocateHeap");
        real_reallocate = (void *)GetProcAddress(ntdll, "RtlReAllocateHeap");
    }
    HMODULE modules[MAX_MODULES], held;
    DWORD size_bytes;
    if (!EnumProcessModules(GetCurrentProcess(), modules, sizeof modules, &size_bytes)) return;
    for (size_t i = 0; i < size_bytes / sizeof *modules && i < MAX_MODULES; i++) {
        /* The reference keeps one of the driver's threads from unloading it meanwhile. */
        if (!GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, (const char *)modules[i], &held))
            continue;
        hook_module((char *)held);
        FreeLibrary(held);
    }
}

void stacks_set_call(const char *call) {
    calling_thread = GetCurrentThreadId();
    current_call = call;
}

uint32_t stacks_find(const void *address, size_t size_bytes) {
    AcquireSRWLockShared(&lock);
    const struct block *block = slot_of(address);
    /* A block of another size has taken the address unseen. */
    uint32_t stack = block && block->size_bytes == (uint32_t)size_bytes ? block->stack : 0;
    ReleaseSRWLockShared(&lock);
    return stack;
}

const struct stack *stacks_get(uint32_t number) { return &stacks[number]; }
