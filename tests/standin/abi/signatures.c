/* Compiles only if each call's parameters and version are those of the toolkit's headers. */
#define __CUDA_API_VERSION_INTERNAL /* NOLINT: exposes the older ABIs */
#include <cudaTypedefs.h>

// NOLINTBEGIN(bugprone-macro-parentheses): `parameters` is a parameter list.
#define SAME(real, parameters)                                                                               \
    _Static_assert(__builtin_types_compatible_p(real, CUresult(*) parameters), #real);
// NOLINTEND(bugprone-macro-parentheses)
#define CALL(name, suffix, version, parameters) SAME(PFN_##name##_v##version, parameters)
#define PTSZ(name, suffix, version, parameters) SAME(PFN_##name##_v##version##_ptsz, parameters)
#define INTEROP(name, suffix, version, parameters)
#include "cuda_calls.def"
