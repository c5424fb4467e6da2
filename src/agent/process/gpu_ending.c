#include "agent/process/gpu_ending.h"

#include "agent/cuda/contents.h"
#include "agent/heap/sampling.h"
#include "agent/sites/sites.h"
#include "agent/unwind/stacks.h"

static bool find_nvidia(const struct ledger_frame *frame, void *is_found) {
    const struct ledger_module *module = frame->module ? ledger_row(LEDGER_MODULES, frame->module) : NULL;
    *(bool *)is_found =
        module && (module->maker == MAKER_NVIDIA || module->maker == MAKER_CUDART ||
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

/* The driver's exit handler is among the first to run, and no destructor after it can release anything. So
 * what is held now is noted. Reading the GPU's memory takes time, and is done only if it could change
 * anything: host blocks are hardly ever kept only in device memory, but often in managed memory. */
void gpu_ending_begin(struct scan_request roots, bool can_call_driver) {
    if (!ledger->uses_cuda || sampling_is_on() || !agent_enter()) return;
    bool has_any = contents_has_programs(false), has_managed = has_any && contents_has_programs(true),
         has_unreached = false;
    agent_leave();
    if (!has_any) return;
    roots.has_unreached = &has_unreached;
    scan_run(&roots);
    if (!can_call_driver || !(has_unreached || has_managed)) return;
    contents_save_gpu(has_unreached);
    if (has_unreached) scan_run(&roots);
}
