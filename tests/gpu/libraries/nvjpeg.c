#if __has_include(<nvjpeg.h>) /* The linter reads this file on machines without the library too. */
#include <nvjpeg.h>

#include "twins.h"

NOINLINE static void library_handle(void) {
    nvjpegHandle_t handle;
    CHECK(nvjpegCreateEx(NVJPEG_BACKEND_DEFAULT, NULL, NULL, 0, &handle));
    if (clean) CHECK(nvjpegDestroy(handle));
}

NOINLINE static void decoder_state(void) {
    nvjpegHandle_t handle;
    nvjpegJpegDecoder_t decoder;
    nvjpegJpegState_t state;
    CHECK(nvjpegCreateSimple(&handle));
    CHECK(nvjpegDecoderCreate(handle, NVJPEG_BACKEND_DEFAULT, &decoder));
    CHECK(nvjpegDecoderStateCreate(handle, decoder, &state));
    if (clean) CHECK(nvjpegJpegStateDestroy(state));
    CHECK(nvjpegDecoderDestroy(decoder));
    CHECK(nvjpegDestroy(handle));
}

MAIN(CASE(library_handle), CASE(decoder_state))
#endif
