-- For each of $4 wanted tables: its oid, and a digest of all that can change its rows, or Levee's
-- view of them, without firing a trigger. Wanted table $1[i] may be $2[i].$3[i], best guess first;
-- a null schema means the search path. Only catalogs are read, so no lock on a table delays this.
with found as (
    select distinct on (guess.wanted) guess.wanted, class.oid
    from unnest($1::integer[], $2::text[], $3::text[]) with ordinality
        as guess(wanted, schema, name, rank)
    join pg_class class on class.relname = guess.name::name
    join pg_namespace schema on schema.oid = class.relnamespace
    where class.relkind in ('r', 'p', 'v', 'm', 'f')
        and coalesce(schema.nspname = guess.schema, pg_table_is_visible(class.oid))
    order by guess.wanted, guess.rank
)
select found.oid, encode(sha256(convert_to(concat_ws('|',
    row_security_active(found.oid),
    -- The table and its partitions: storage, place in the tree, grants, and Levee's triggers.
    (with recursive family(oid, attached) as (
        select found.oid, ''
        union
        select inhrelid, pg_inherits.xmin::text from pg_inherits join family on inhparent = family.oid)
     select string_agg(concat_ws(',', class.oid, class.xmin, class.relfilenode, family.attached,
         (select string_agg(concat_ws(':', trigger.oid, trigger.xmin, function.xmin), ',' order by trigger.oid)
          from pg_trigger trigger join pg_proc function on function.oid = trigger.tgfoid
          where trigger.tgrelid = class.oid and trigger.tgname like 'levee\_%')), ';' order by class.oid)
     from family join pg_class class on class.oid = family.oid),
    (select string_agg(xmin::text, ',' order by attnum) from pg_attribute
     where attrelid = found.oid and attnum > 0),
    -- The key, and the columns that are unique by themselves.
    (select concat(min(indexrelid::bigint) filter (where indisprimary), array_agg(distinct indkey[0])
         filter (where indisunique and indisvalid and indnkeyatts = 1 and indpred is null))
     from pg_index where indrelid = found.oid),
    -- Enum labels and record fields, at any depth, show in the rows' JSON. Lower oids are built in.
    (with recursive used(oid) as (
        select atttypid from pg_attribute where attrelid = found.oid and atttypid >= 16384
        union
        select part from used join pg_type type on type.oid = used.oid, lateral (
            select type.typelem union all select type.typbasetype union all
            select rngsubtype from pg_range where rngtypid = type.oid union all
            select atttypid from pg_attribute where attrelid = type.typrelid) as parts(part)
        where part >= 16384)
     select string_agg(concat_ws(',', type.xmin,
         (select string_agg(xmin::text, ',' order by oid) from pg_enum where enumtypid = type.oid),
         (select string_agg(xmin::text, ',' order by attnum) from pg_attribute where attrelid = type.typrelid)
     ), ';' order by type.oid)
     from used join pg_type type on type.oid = used.oid),
    -- The log itself.
    (select concat_ws(',', log.oid, log.xmin, log.relfilenode, obj_description(log.oid, 'pg_class'),
         has_schema_privilege(schema.oid, 'usage'), has_table_privilege(log.oid, 'select'),
         (select string_agg(xmin::text, ',' order by oid) from pg_trigger where tgrelid = log.oid))
     from pg_class log join pg_namespace schema on schema.oid = log.relnamespace
     where schema.nspname = 'levee' and log.relname = 'change_log')
), 'UTF8')), 'hex')
from generate_series(0, $4::integer - 1) as wanted(position)
left join found on found.wanted = wanted.position
order by wanted.position
