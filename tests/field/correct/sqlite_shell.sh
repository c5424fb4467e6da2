# SQLite's shell fills, indexes and queries a database.
# needs: sqlite3
# run => passes clear entries=5
exec "$CULEAK" -o capture.db --error-exitcode=99 sqlite3 -init /dev/null shop.db "
    create table sales(id integer primary key, item text, price real);
    with recursive n(i) as (select 1 union all select i + 1 from n where i < 200000)
        insert into sales select i, 'item' || (i % 997), i % 50 from n;
    create index by_item on sales(item);
    select item, sum(price) from sales group by item order by 2 desc limit 3;
    vacuum;"
