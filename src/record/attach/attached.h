/* Copies an attached process's ledger into a capture, with what such a capture must say of itself. */
#pragma once

#include "record/extract.h"

void attached_extract(struct capture *capture, struct ledger *ledger, struct extraction how);

/* For the last capture, after the look for holders. */
void attached_note_ending(struct capture *capture, const struct ledger *ledger, bool has_gone);
