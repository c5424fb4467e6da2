/* A library loaded with RTLD_DEEPBIND finds libc before the agent. So libc's own symbols are pointed at the
 * hooks. That can't be done for NVIDIA's libraries, which may be loaded and bound by the same call. */
#pragma once

/* Before such a load. */
void deep_binding_prepare(const char *path);

/* Reports a gap if there was one, and NVIDIA's libraries are about. For the scan, once it knows the modules.
 */
void deep_binding_check(void);
