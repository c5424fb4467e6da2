/* From a logged stack to an origin, by way of the analysis that a capture gets. */
#pragma once

#include "analysis/origin.h"
#include "import/log.h"

struct logged_origin {
    struct origin origin;
    enum kind kind;
    bool in_interpreter;
};

/* `program` names the module of frames that give only a source file. */
struct logged_origin logged_origin(struct report *report, const struct record *record, const char *program);

/* A library's call that returns a handle which its caller must destroy. */
struct handle_call {
    const char *create, *destroy;
    enum kind kind;
};

/* The index of the first frame that is neither NVIDIA's nor the runtime's, or the stack's length. */
size_t stack_first_caller(struct stack stack);

/* The call that this frame made, if it creates a handle; or NULL. */
const struct handle_call *stack_handle_call(struct stack stack, size_t caller);
