#if __has_include(<cudss.h>) /* The linter reads this file on machines without the library too. */
#include <cudss.h>

#include "twins.h"

NOINLINE static void solver_data(void) {
    cudssHandle_t handle;
    cudssData_t data;
    CHECK(cudssCreate(&handle));
    CHECK(cudssDataCreate(handle, &data));
    if (clean) CHECK(cudssDataDestroy(handle, data));
    CHECK(cudssDestroy(handle));
}

MAIN(CASE(solver_data))
#endif
