/* Lines of text for a terminal. Whatever is formatted into a line is made harmless first. */
#pragma once

#include "report/formats.h"

enum tone { TONE_PLAIN, TONE_STRONG, TONE_FAINT, TONE_BAD, TONE_WARNING, TONE_GOOD };

struct page {
    FILE *file;
    const struct report *report;
    const struct style *style;
    struct arena *arena;
};

/* Part of a line, and its end. */
PRINTF_LIKE(3) void page_put(struct page *page, enum tone tone, const char *format, ...);
void page_end_line(struct page *page);
#define PAGE_LINE(page, ...) (page_put(page, __VA_ARGS__), page_end_line(page))

/* The call, then the frames; other people's are folded unless all is to be listed. */
void page_stacks(struct page *page, const struct finding *finding);

/* text_rest.c: what is not the user's to fix. */
void page_rest(struct page *page);

/* text_memory.c */
void page_memory(struct page *page);
void page_out_of_memory(struct page *page, const struct process_summary *process);
