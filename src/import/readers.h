/* A reader for each tool. They find their words anywhere in a line, so that what a CI system, a launcher or a
 * forum put before them does no harm. Each returns whether the line was its own, and may then have changed
 * it. */
#pragma once

#include "import/lines.h"
#include "import/log.h"

/* For lines with no pid, `tag` is the rank or task in the launcher's prefix, plus 1; or 0. */
bool valgrind_read_line(struct log *log, char *line, int pid);
bool lsan_read_line(struct log *log, char *line, int pid, int tag);
bool sanitizer_read_line(struct log *log, char *line, int tag);
bool windows_read_line(struct log *log, char *line);

/* "8 bytes in 1 blocks are definitely lost", which the text and the XML share. */
bool valgrind_read_loss(struct log *log, char *text, int pid);
void valgrind_read_banner(struct log *log, struct log_process *process);
void valgrind_set_command(struct log *log, struct log_process *process, const char *command);

/* What follows "Leaked" and "Program hit", which compute-sanitizer's text and XML share. */
void sanitizer_read_leak(struct log *log, struct log_process *process, char *text);
void sanitizer_read_failed_call(struct log *log, struct log_process *process, char *text);

struct xml_reader *xml_reader_create(struct log *log);
void xml_reader_destroy(struct xml_reader *reader);
bool xml_read_line(struct xml_reader *reader, const struct lines *lines, const char *line);
