/* A program may lower its own limit on memory, as `ulimit -v` in a job script does. The ledger's address
 * space would then leave it none. */
#include <sys/resource.h>

#include "agent/os/ledger_writer.h"
#include "agent/os/next.h"
#include "agent/os/recording.h"

static int after_change(int result) {
    if (result == 0 && agent_owns_ledger()) ledger_fit_limit();
    return result;
}

EXPORT int setrlimit(__rlimit_resource_t resource, const struct rlimit *limit) {
    return after_change(NEXT(setrlimit)(resource, limit));
}

EXPORT int setrlimit64(__rlimit_resource_t resource, const struct rlimit64 *limit) {
    return after_change(NEXT(setrlimit64)(resource, limit));
}

EXPORT int prlimit(pid_t pid, enum __rlimit_resource resource, const struct rlimit *limit,
                   struct rlimit *old) {
    return after_change(NEXT(prlimit)(pid, resource, limit, old));
}

EXPORT int prlimit64(pid_t pid, enum __rlimit_resource resource, const struct rlimit64 *limit,
                     struct rlimit64 *old) {
    return after_change(NEXT(prlimit64)(pid, resource, limit, old));
}
