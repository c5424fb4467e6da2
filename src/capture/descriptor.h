/* Gives SQLite a descriptor as its database. Its own layer wants a name, and hides errno. */
#pragma once

#include <sqlite3.h>

struct descriptor_database {
    sqlite3 *database;
    int fd;
    int error; /* The errno of the first failure. */
    sqlite3_vfs layer;
    char name[32]; /* The layer's. It is found by that, and several may be open at once. */
};

/* Returns SQLite's status, and needs the close either way. There must be no journal. */
int descriptor_database_open(struct descriptor_database *target, int fd);
void descriptor_database_close(struct descriptor_database *target);
