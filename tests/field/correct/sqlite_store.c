// SQLite with prepared statements, a transaction for each batch, and an error message that is freed.
// needs: sqlite3.h
// link: -lsqlite3
// run => passes clear entries=5
#include <sqlite3.h>
#include <stdio.h>

int main(void) {
    sqlite3 *db;
    sqlite3_stmt *put, *sum;
    char *message = NULL;
    if (sqlite3_open("store.db", &db) != SQLITE_OK) return 1;
    sqlite3_exec(db, "pragma synchronous = off; create table stock(name text primary key, count)", 0, 0, 0);
    if (sqlite3_exec(db, "select * from absent", 0, 0, &message) != SQLITE_OK) puts(message);
    sqlite3_free(message);
    sqlite3_prepare_v2(db, "insert or replace into stock values (?, ?)", -1, &put, NULL);
    for (int batch = 0; batch < 200; batch++) {
        sqlite3_exec(db, "begin", 0, 0, 0);
        for (int i = 0; i < 500; i++) {
            sqlite3_bind_text(put, 1, sqlite3_mprintf("item %d", (batch * 500 + i) % 3001), -1, sqlite3_free);
            sqlite3_bind_int(put, 2, i);
            sqlite3_step(put);
            sqlite3_reset(put);
        }
        sqlite3_exec(db, "commit", 0, 0, 0);
    }
    sqlite3_finalize(put);
    sqlite3_prepare_v2(db, "select sum(count) from stock", -1, &sum, NULL);
    if (sqlite3_step(sum) == SQLITE_ROW) printf("%s\n", sqlite3_column_text(sum, 0));
    sqlite3_finalize(sum);
    return sqlite3_close(db) != SQLITE_OK;
}
