/* Recognises driver calls that are newer than calls.def and may create or release something, so that their
 * use is a gap. These call the loader, so none may be used between agent_enter and agent_leave. */
#pragma once

#include "agent/cuda/calls.h"
#include "agent/unwind/modules.h"

enum { NEWEST_KNOWN_VERSION = 13050, MAX_CALL_NAME_BYTES = 64 };

/* Whether the row's symbol is `base` with or without _vN and _ptsz. cuGetProcAddress takes such names. */
bool newer_calls_has_base(const struct call_row *row, const char *base, size_t length);

/* `symbol` is one that the table lacks. */
bool newer_calls_include(const char *symbol);

/* The agent exports no such call, so a module that is linked to one calls it unseen. This also notices a
 * release of nvJitLink that is neither exported nor rebound. */
void newer_calls_check_imports(const struct module *module);
