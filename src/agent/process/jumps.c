/* A signal handler may jump out of malloc, and with it out of the agent. */
#include <setjmp.h>

#include "agent/agent.h"

#define JUMP(name)                                                                                           \
    EXPORT void name(jmp_buf place, int value) {                                                             \
        agent_leave_for_good();                                                                              \
        NEXT(name)(place, value);                                                                            \
        __builtin_unreachable();                                                                             \
    }

JUMP(longjmp)
JUMP(_longjmp)
JUMP(siglongjmp)
JUMP(__longjmp_chk)
