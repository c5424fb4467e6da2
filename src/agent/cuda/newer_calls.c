#include "agent/cuda/newer_calls.h"

#include <string.h>

#include "agent/cuda/bindings.h"
#include "agent/cuda/call_names.h"
#include "agent/loader/rebinding.h"

static size_t base_length(const char *symbol) { return strcspn(symbol, "_"); }

bool newer_calls_has_base(const struct call_row *row, const char *base, size_t length) {
    return row->version && base_length(row->call.name) == length &&
           strncmp(row->call.name, base, length) == 0;
}

/* cuMemAlloc_v3, say. The unsuffixed calls that the table lacks are CUDA 2's. */
static bool is_version_of_hooked_call(const char *symbol) {
    size_t length = base_length(symbol);
    if (!text_starts_with(symbol + length, "_v")) return false;
    for (size_t i = 0; i < call_row_count; i++)
        if (newer_calls_has_base(&call_rows[i], symbol, length) && call_rows[i].handler != on_launch)
            return true;
    return false;
}

/* Each verb is a whole word, so cuMemGetAllocationGranularity has none. */
static bool sounds_like_creation(const char *symbol) {
    static const char *const verbs[] = {"Alloc", "Clone", "Create",   "Import",  "Instantiate",
                                        "Load",  "Open",  "Register", "Reserve", "Retain"};
    for (size_t i = 0; i < COUNT_OF(verbs); i++) {
        const char *word = strstr(symbol, verbs[i]), *after = word ? word + strlen(verbs[i]) : NULL;
        if (after && (*after < 'a' || *after > 'z')) return true;
    }
    return false;
}

/* 0 unless the driver is newer than the table. Asking needs no cuInit. */
static int newer_driver_version(void) {
    int version = 0;
    DRIVER_CALL("cuDriverGetVersion", (uintptr_t)&version);
    return version > NEWEST_KNOWN_VERSION ? version : 0;
}

static bool driver_has(const char *base, int version) {
    static uintptr_t cache[2];
    int (*look_up)(const char *, void **, int, uint64_t, int *) =
        bindings_driver_function(cache, "cuGetProcAddress_v2");
    void *function = NULL;
    return look_up && look_up(base, &function, version, 0, NULL) == 0 && function;
}

static bool is_new_creation(const char *symbol) {
    char base[MAX_CALL_NAME_BYTES] = "";
    if (base_length(symbol) >= sizeof base || !sounds_like_creation(symbol)) return false;
    memcpy(base, symbol, base_length(symbol));
    int version = newer_driver_version();
    return version && driver_has(base, version) && !driver_has(base, NEWEST_KNOWN_VERSION);
}

bool newer_calls_include(const char *symbol) {
    if (!is_driver_call_name(symbol)) return false;
    return is_version_of_hooked_call(symbol) || is_new_creation(symbol);
}

static void check_import(const char *symbol) {
    if (call_names_row(symbol)) return;
    bool is_unseen = call_names_row_by_pattern(symbol) ? !bindings_is_hooked_globally(symbol)
                                                       : newer_calls_include(symbol);
    if (is_unseen) agent_gap(GAP_UNTRACKED_CALL, symbol);
}

void newer_calls_check_imports(const struct module *module) {
    static uint32_t last_serial;
    if (LOAD(last_serial) == module->serial || !newer_driver_version()) return;
    STORE(last_serial, module->serial);
    rebinding_list_imports(module, check_import);
}
