-- The columns of table $1 that an index can find by equality, and whether each is unique by itself.
-- A B-tree bounds the size of its values, and so of the change log's. No other kind of index does.
select attname::text, bool_or(indisunique and indisvalid and indnkeyatts = 1 and indpred is null)
from pg_index
    join pg_class index on index.oid = indexrelid
    join pg_am method on method.oid = index.relam
    join pg_attribute on attrelid = indrelid and attnum = any (indkey[0:indnkeyatts - 1])
where indrelid = $1 and (amname = 'btree' or attlen > 0)
group by attname, attnum
order by bool_or(attnum = indkey[0]) desc, attnum
