-- The columns in `attribute`, each with the type at the bottom of its chain of domains.
select attname::text as name,
    format_type(atttypid, atttypmod) as sql_type,
    format('%I.%I', schema.nspname, type.typname) as base_type,
    type.typcategory::text as category,
    base.modifier,
    array(select enumlabel::text from pg_enum where enumtypid = type.oid) as labels,
    array(select field.attname::text from pg_attribute field where field.attrelid = type.typrelid)
        as fields,
    type.typcategory = 'A' or type.oid in ('json'::regtype, 'jsonb'::regtype)
        or exists (select from pg_cast where castsource = type.oid and casttarget = 'json'::regtype)
        as reads_json,
    (select oprnamespace::regnamespace::text from pg_operator
     where oprname = '=' and oprleft = type.oid and oprright = type.oid
         and oprnamespace = type.typnamespace and schema.nspname <> 'pg_catalog') as operator_schema,
    coalesce((select collisdeterministic from pg_collation where oid = attcollation), true)
        as deterministic,
    attnotnull as not_null,
    atthasdef or attidentity <> '' as has_default,
    attidentity::text as identity,
    attgenerated <> '' as computed,
    (select array_position(indkey[0:indnkeyatts - 1], attnum) from pg_index
     where indrelid = attrelid and indisprimary) as key_position
from attribute,
    lateral (
        with recursive chain(oid, modifier, depth) as (
            select atttypid, atttypmod, 0
            union all
            select typbasetype, greatest(modifier, typtypmod), depth + 1
            from chain join pg_type on pg_type.oid = chain.oid where typtype = 'd')
        select * from chain order by depth desc limit 1) as base
    join pg_type type on type.oid = base.oid
    join pg_namespace schema on schema.oid = type.typnamespace
order by attnum
