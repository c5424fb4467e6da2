/* What culeak's Python module calls through ctypes. The two are shipped together, so this is private. */
#include "agent/growth/cycles.h"
#include "agent/growth/shutdown.h"
#include "agent/pools/pieces.h"
#include "agent/scan/snapshot.h"

EXPORT int culeak_python_snapshot(const char *path, bool is_brief) { return snapshot_take(path, is_brief); }

EXPORT void culeak_python_step(void) {
    if (!agent_enter()) return;
    cycles_end(SERIES_STEP, "step");
    agent_leave();
}

EXPORT void culeak_python_shutdown(void) {
    if (!agent_enter()) return;
    shutdown_begin();
    agent_leave();
}

EXPORT void culeak_python_array_made(uintptr_t address, size_t size_bytes, int device) {
    static struct call call = {"CuPy's pool", NULL, 0, 0};
    pieces_add(CALLER, &call, (struct piece){KIND_TENSOR, address, size_bytes, device, 0});
}

EXPORT void culeak_python_array_freed(uintptr_t address) { pieces_remove(KIND_TENSOR, address); }
