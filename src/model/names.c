/* The words that JSON and the command line use for the terms. */
#include <stddef.h>

#include "model/books.h"

const char *const verdict_names[] = {"leak", "misuse", "growing", "upstream", "harmless", "held"};
const char *const outcome_names[] = {"clear", "doubt", "fault"};
const char *const owner_names[] = {"program", "library", "nvidia", "runtime"};
const char *const state_names[] = {"lost", "possible", "reachable", "reclaimed", "released", "unscanned"};
const char *const trend_names[] = {"unknown", "once", "bounded", "rising"};
const char *const ending_names[] = {"running", "exit", "signal", "exec"};
const char *const root_names[ROOT_COUNT] = {NULL,      "global",    "thread",  "mapping",         "loader",
                                            "ignored", "inherited", "waiting", "device-variable", "epoll"};
const char *const interior_names[INTERIOR_COUNT] = {NULL,         NULL,         "new-array", "length-prefix",
                                                    "base-class", "std-string", "list-node", "aligned"};
const char *const mistake_names[MISTAKE_COUNT] = {"unknown",
                                                  "address-of",
                                                  "truncated",
                                                  "interior",
                                                  "wrong-call",
                                                  "twice",
                                                  "in-callback",
                                                  "after-reset",
                                                  "freed-while-registered",
                                                  "unmapped-while-registered",
                                                  "shutdown",
                                                  "null",
                                                  "given-to-callback"};
const char *const gpu_part_names[GPU_PART_COUNT] = {"tensors", "cache", "allocations", "contexts",
                                                    "handles", "code",  "local",       "device-heap",
                                                    "spare",   "other", "unexplained"};
const char *const host_part_names[HOST_PART_COUNT] = {"in-use", "idle",   "mapped", "stacks",
                                                      "files",  "driver", "culeak", "unexplained"};
const char *const gpu_source_names[] = {"requests", "no-requests", "unknown-layout", "nvml-differs"};

#define X(identifier, name) name,
const char *const known_names[] = {KNOWN_TABLE(X)};
const char *const rule_names[] = {RULE_TABLE(X)};
#undef X
