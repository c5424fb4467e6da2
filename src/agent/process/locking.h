/* mlockall, for the program's memory alone. The agent's gigabytes of mostly unused address space would put
 * the process over its limit or, with no limit, be filled. */
#pragma once

/* Returns 0, or minus the error number. */
long locking_lock_all(int flags);
