#include <stdio.h>

#include "base/text.h"
#include "catalog/probes.h"

static const struct {
    const char *probe, *calls;
} probes[] = {{"context", "cuCtxCreate* cuCtxDestroy*"},
              {"reset", "cudaDeviceReset cuDevicePrimaryCtxRe*"},
              {"stream", "cuStreamCreate* cuStreamDestroy* cudaStreamCreate* cudaStreamDestroy"},
              {"event", "cuEventCreate* cuEventDestroy* cudaEventCreate* cudaEventDestroy"},
              {"init", "cuInit"},
              {"cufft", "cufftPlan*"},
              {"nccl", "ncclCommInit*"},
              {"nvrtc", "nvrtc*"},
#define X(name, stem, create, destroy, needs_context) {#name, create " " destroy},
              LIBRARY_PROBES(X)
#undef X
};

const char *probe_of_call(const char *call) {
    char versioned[128];
    snprintf(versioned, sizeof versioned, "%s_v2", call ? call : "");
    for (size_t i = 0; call && i < sizeof probes / sizeof *probes; i++)
        if (text_is_one_of(call, probes[i].calls) || text_is_one_of(versioned, probes[i].calls))
            return probes[i].probe;
    return NULL;
}
