-- A function that some SQL may run, and whose result can change by itself. $1 has the names that
-- it calls, $2 those after a dot, $3 its operators, and $4 the types that it may cast to.
with reached(oid) as (
    select oid from pg_proc where proname = any ($1::name[])
    union all
    select unnest(array[aggtransfn, aggfinalfn])::oid
    from pg_aggregate join pg_proc on pg_proc.oid = aggfnoid where proname = any ($1::name[])
    union all
    -- A function of a row can be called as if it were a column.
    select pg_proc.oid from pg_proc join pg_type on pg_type.oid = proargtypes[0]
    where proname = any ($2::name[]) and typtype = 'c'
    union all
    -- An extension's operators share their symbols with the built-in ones, and read only settings.
    select oprcode::oid from pg_operator where oprname = any ($3::name[]) and not exists (
        select from pg_depend
        where classid = 'pg_operator'::regclass and objid = pg_operator.oid and deptype = 'e')
    union all
    select castfunc from pg_cast join pg_type on pg_type.oid = casttarget
    where typname = any ($4::name[])
)
select proname::text from reached join pg_proc using (oid)
where provolatile = 'v' or provolatile = 's' and (
    pronamespace <> 'pg_catalog'::regnamespace
    -- The other built-in ones depend on settings such as the time zone, which Levee never changes.
    or proname ~ '^(pg_(?!typeof)|txid_|has_|inet_|current_setting|to_reg|ts_stat)|_description$|_to_xml')
limit 1
