-- The change log, format 1. Triggers on each watched table fill it, in the writer's own
-- transaction, and Levee reads it. Running this again changes nothing that is right.

create schema if not exists levee;

-- A row is one of three things:
--   a changed row:    relation, and the logged columns before (old), after (new), or both;
--   a changed table:  relation alone;
--   a gap marker:     trimmed alone, the greatest xid among rows that were deleted from here.
-- It is unlogged: a reader trusts nothing from before a crash anyway. So it costs writers no WAL,
-- and a publication FOR ALL TABLES does not send it to subscribers, which have no such table.
create sequence if not exists levee.change_ids;
create unlogged table if not exists levee.change_log (
    id       bigint primary key default nextval('levee.change_ids'),
    xid      xid8 not null default pg_current_xact_id(),
    relation oid,
    old      json,
    new      json,
    trimmed  xid8
);
create index if not exists change_log_xid on levee.change_log (xid);
comment on table levee.change_log is 'Levee change log, format 1';

-- The oldest id that the last trim met. Reading a sequence takes no predicate lock.
create sequence if not exists levee.oldest_trimmed;

-- Writers keep the log bounded, so it stays so when Levee is stopped for good. A trim never waits
-- for a lock and never fails its writer; whatever it misses, a later sweep takes.
create or replace function levee.trim_log(newest bigint) returns void
language plpgsql set enable_seqscan = off set jit = off as $$
declare
    retention constant bigint := 50000;
    horizon   constant bigint := newest - retention;
    sweep     constant boolean := newest % 16384 = 0;
    oldest    bigint;
begin
    if horizon < 1 then
        return;
    end if;
    -- Reading the log could make a serializable writer fail, so it trims only when nobody else does.
    if current_setting('transaction_isolation') = 'serializable' and not
        (sweep and newest - (select last_value from levee.oldest_trimmed) > 10 * retention) then
        return;
    end if;
    with deleted as (
        delete from levee.change_log where id = any (array(
            select id from levee.change_log
            where id between case when sweep then 0 else horizon - 512 end and horizon
            for update skip locked))
        returning id)
    select min(id) into oldest from deleted;
    perform setval('levee.oldest_trimmed', coalesce(oldest, horizon));
exception when others then
    null;
end
$$;

create or replace function levee.append(changed oid, old_key json, new_key json) returns void
language plpgsql as $$
declare
    newest bigint;
begin
    insert into levee.change_log (relation, old, new) values (changed, old_key, new_key)
    returning id into newest;
    if newest % 256 = 0 then
        perform levee.trim_log(newest);
    end if;
end
$$;

create or replace function levee.record_truncation() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    perform levee.append(tg_relid, null, null);
    return null;
end
$$;

-- What the calling transaction has logged. Deferred triggers would otherwise add more at its commit.
create or replace function levee.own_changes() returns setof levee.change_log
language plpgsql as $$
begin
    set constraints all immediate;
    set local enable_seqscan = off;
    return query select * from levee.change_log where xid = pg_catalog.pg_current_xact_id();
end
$$;

-- Whoever deletes from the log leaves a marker, from which a reader can tell if it missed a row.
create or replace function levee.mark_gap() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    insert into levee.change_log (trimmed) select xid from deleted order by xid desc limit 1;
    return null;
end
$$;
drop trigger if exists mark_gap on levee.change_log;
create trigger mark_gap after delete on levee.change_log
referencing old table as deleted for each statement execute function levee.mark_gap();
alter table levee.change_log enable always trigger mark_gap;
