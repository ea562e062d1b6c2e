-- Runs as its owner, so that any role can write the table, and under fixed settings, so that no
-- writer can change what it runs or how it spells a key.
create or replace function levee.{function}() returns trigger
language plpgsql security definer
set search_path = pg_catalog, pg_temp set extra_float_digits = 1 set bytea_output = hex
as ${function}${body}${function}$;

-- WHEN counts the transaction's rows, and stops queueing them after 1,001. It also names the log,
-- so that the log cannot be dropped without the trigger.
create trigger levee_rows_{token} after insert or update or delete on {table} for each row
when ('levee.change_log'::regclass is not null and case current_setting('levee.rows_{token}', true)
    when '1001' then false
    else set_config('levee.rows_{token}',
        (concat('0', current_setting('levee.rows_{token}', true))::integer + 1)::text, true) is not null
    end)
execute function levee.{function}('levee.rows_{token}'{arguments});

create trigger levee_truncate_{token} after truncate on {table} for each statement
when ('levee.change_log'::regclass is not null)
execute function levee.record_truncation();

-- Fire for sessions that replay changes as a replica, too.
alter table {table}
    enable always trigger levee_rows_{token},
    enable always trigger levee_truncate_{token};
