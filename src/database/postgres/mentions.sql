-- For each name in $1 that a user's table, view or function has: a text that changes when one of
-- them is made, dropped or altered. Lower oids are built in.
select name::text, string_agg(version, ';' order by version)
from (
    select relname, concat_ws(',', oid, xmin,
        (select sum(xmin::text::bigint) from pg_attribute where attrelid = class.oid),
        (select sum(xmin::text::bigint) from pg_rewrite where ev_class = class.oid))
    from pg_class class
    where relname = any ($1::name[]) and oid >= 16384 and relpersistence <> 't'
    union all
    select proname, concat_ws(',', oid, xmin) from pg_proc
    where proname = any ($1::name[]) and oid >= 16384
) as objects(name, version)
group by name
