/* The driver's exports under their exact names: unlike in cuda.h, cuMemAlloc is not a macro for
 * cuMemAlloc_v2. */
#ifndef CUDA_API_H
#define CUDA_API_H

#include "cuda_types.h"

#pragma GCC visibility push(default)
#define CALL(name, suffix, version, parameters) CUresult name##suffix parameters;
#define PTSZ(name, suffix, version, parameters) CUresult name##suffix##_ptsz parameters;
#define INTEROP CALL
#include "cuda_calls.def"
#pragma GCC visibility pop

#endif
