/* A pool that tells NVTX of its pieces, by NVIDIA's own header. It needs no driver. */
#include <nvtx3/nvToolsExtMem.h>

#include "../host/host.h"

enum { PIECE_BYTES = 4096, PIECES = 10 };

static char *slab;

static NOINLINE void hand_out(nvtxMemHeapHandle_t heap, nvtxMemRegionHandle_t *handles) {
    nvtxMemVirtualRangeDesc_t ranges[PIECES];
    for (long i = 0; i < PIECES; i++)
        ranges[i] = (nvtxMemVirtualRangeDesc_t){PIECE_BYTES, slab + (2 * i + 1) * PIECE_BYTES};
    nvtxMemRegionsRegister(NULL, &(nvtxMemRegionsRegisterBatch_t){NVTX_EXT_COMPATID_MEM,
                                                                  sizeof(nvtxMemRegionsRegisterBatch_t),
                                                                  NVTX_MEM_TYPE_VIRTUAL_ADDRESS, heap, PIECES,
                                                                  sizeof *ranges, ranges, handles});
}

static NOINLINE void use_pool(void) {
    nvtxMemHeapHandle_t heap =
        nvtxMemHeapRegister(NULL, &(nvtxMemHeapDesc_t){.extCompatID = NVTX_EXT_COMPATID_MEM});
    nvtxMemHeapHandle_t other =
        nvtxMemHeapRegister(NULL, &(nvtxMemHeapDesc_t){.extCompatID = NVTX_EXT_COMPATID_MEM});
    nvtxMemRegionHandle_t handles[PIECES];
    hand_out(heap, handles);
    nvtxMemRegionRef_t references[] = {{.handle = handles[0]}, {.handle = handles[1]}};
    nvtxMemVirtualRangeDesc_t larger = {2L * PIECE_BYTES, slab + PIECE_BYTES};
    if (is_case("unregister"))
        nvtxMemRegionsUnregister(NULL,
                                 &(nvtxMemRegionsUnregisterBatch_t){
                                     NVTX_EXT_COMPATID_MEM, sizeof(nvtxMemRegionsUnregisterBatch_t),
                                     NVTX_MEM_REGION_REF_TYPE_HANDLE, 2, sizeof *references, references});
    if (is_case("resize"))
        nvtxMemRegionsResize(
            NULL, &(nvtxMemRegionsResizeBatch_t){NVTX_EXT_COMPATID_MEM, sizeof(nvtxMemRegionsResizeBatch_t),
                                                 NVTX_MEM_TYPE_VIRTUAL_ADDRESS, 1, sizeof larger, &larger});
    if (is_case("reset")) nvtxMemHeapReset(NULL, heap);
    if (is_case("end")) nvtxMemHeapUnregister(NULL, heap);
    if (is_case("reset-other")) nvtxMemHeapReset(NULL, other);
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    slab = malloc(32L * PIECE_BYTES);
    use_pool();
    scrub_stack();
}
