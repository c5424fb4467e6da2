// sqlite3_close is called, but does nothing while statements are open.
// needs: sqlite3.h
// link: -lsqlite3
// run => fails line entries=1
#include <sqlite3.h>
#include <stddef.h>

static void query(void) {
    sqlite3 *database;
    sqlite3_open(":memory:", &database);
    for (int i = 0; i < 2000; i++) {
        sqlite3_stmt *statement;
        sqlite3_prepare_v2(database, "select 1", -1, &statement, NULL); // HERE
        sqlite3_step(statement);
    }
    sqlite3_close(database);
}

int main(void) {
    query();
    return 0;
}
