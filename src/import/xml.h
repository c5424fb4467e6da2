/* What read_xml.c, which finds the elements, shares with the readers of each tool's elements. */
#pragma once

#include "import/log.h"

enum { XML_FIELD_BYTES = 1024 };

/* What has been gathered from the elements so far. A restart keeps only the first two. */
struct xml_state {
    struct log *log;
    int pid;
    bool is_recognised; /* As the tool's. An excerpt has no root element to show that. */
    bool in_arguments, in_leak, in_host_stack;
    char function[XML_FIELD_BYTES], module[XML_FIELD_BYTES], folder[XML_FIELD_BYTES], file[XML_FIELD_BYTES];
    int64_t line, offset;
    char command[4 * XML_FIELD_BYTES];
};

struct xml_dialect {
    const char *root;    /* Its name. */
    const char *records; /* The tags at which reading can start afresh, for text_is_one_of. */
    void (*begin)(struct xml_state *state, const char *name);
    /* `text` is shorter than a field, and may be changed. */
    void (*end)(struct xml_state *state, const char *name, char *text);
};

extern const struct xml_dialect valgrind_xml, sanitizer_xml;
