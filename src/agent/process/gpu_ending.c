#include "agent/process/gpu_ending.h"

#include "agent/cuda/contents.h"
#include "agent/handles/misuse.h"
#include "agent/sites/sites.h"
#include "agent/unwind/stacks.h"

static struct scan_request exit_roots;
static int exiting_tid;

static bool find_nvidia(const struct ledger_frame *frame, void *is_found) {
    const struct ledger_module *module = frame->module ? ledger_row(LEDGER_MODULES, frame->module) : NULL;
    *(bool *)is_found = module && (module->maker == MAKER_NVIDIA || module->maker == MAKER_CUDART ||
                                   frame->offset - module->cudart_start < module->cudart_end - module->cudart_start);
    return !*(bool *)is_found;
}

bool gpu_ending_can_call_driver(struct caller caller) {
    bool is_inside = false;
    if (!ledger->uses_cuda || tls.cuda_call || !agent_enter()) return false;
    stacks_each_frame(sites_stack_of(caller), find_nvidia, &is_inside);
    agent_leave();
    return !is_inside;
}

/* cudart has released its context, and fails every call from now on. */
static void note_what_is_held(void) {
    if (os_tid() != exiting_tid || !contents_has_programs(false)) return;
    exit_roots.notes_held = true;
    scan_run(&exit_roots);
}

/* Reading the GPU's memory takes time, so a first scan asks whether it could change anything. Host blocks are hardly
 * ever kept only in device memory, but often in managed memory. */
void gpu_ending_begin(struct scan_request roots, bool can_call_driver) {
    if (!ledger->uses_cuda || !agent_enter()) return;
    exit_roots = roots;
    exiting_tid = os_tid();
    misuse_on_shutdown(note_what_is_held);
    bool has_any = contents_has_programs(false), has_managed = has_any && contents_has_programs(true), has_unreached = false;
    agent_leave();
    if (!can_call_driver || !has_any) return;
    roots.has_unreached = &has_unreached;
    scan_run(&roots);
    if (has_unreached || has_managed) contents_save_gpu(has_unreached);
}
