/* The little of NVTX's injection interface that culeak uses. A test holds it against the real headers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { NVTX_TABLE_CALLBACKS = 1, NVTX_MODULE_CORE = 1, NVTX_MODULE_DOMAINS = 5 };
enum { NVTX_TEXT_ASCII = 1, NVTX_TEXT_WIDE = 2, NVTX_TEXT_REGISTERED = 3 };

enum nvtx_core_call {
    NVTX_MARK_EX = 1,
    NVTX_MARK_A,
    NVTX_MARK_W,
    NVTX_START_EX,
    NVTX_START_A,
    NVTX_START_W,
    NVTX_END,
    NVTX_PUSH_EX,
    NVTX_PUSH_A,
    NVTX_PUSH_W,
    NVTX_POP,
};

enum nvtx_domain_call {
    NVTX_DOMAIN_MARK = 1,
    NVTX_DOMAIN_START,
    NVTX_DOMAIN_END,
    NVTX_DOMAIN_PUSH,
    NVTX_DOMAIN_POP,
    NVTX_DOMAIN_REGISTER_A = 10,
    NVTX_DOMAIN_REGISTER_W,
};

struct nvtx_callbacks {
    size_t size;
    int (*get_function_table)(int module, void ****table, unsigned *count);
};

struct nvtx_attributes {
    uint16_t version, size;
    uint32_t category, colour_type, colour, payload_type, reserved;
    uint64_t payload;
    int32_t message_type;
    const void *message;
};
