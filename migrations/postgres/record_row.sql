
declare
    old_key json;
    new_key json;
    builder text;
begin
    if current_setting(tg_argv[0], true) = '1001' then
        -- Too many rows for one transaction: log the table instead, once.
        if current_setting(tg_argv[0] || '_logged', true) is distinct from 'on' then
            perform set_config(tg_argv[0] || '_logged', 'on', true);
            perform levee.append(tg_relid, null, null);
        end if;
        return null;
    end if;
    begin
        if tg_op <> 'INSERT' then
            old_key := json_build_object({old_members});
        end if;
        if tg_op <> 'DELETE' then
            new_key := json_build_object({new_members});
        end if;
    exception when others then
        -- A column was renamed, dropped or given another type. The write must go on, and the
        -- columns that are left may still say which row it was.
        begin
            select 'select json_build_object('
                || string_agg(format('%L, ($1).%I', attname, attname), ', ') || ')'
            into builder from pg_attribute where attrelid = tg_relid and attname::text = any (tg_argv);
            if tg_op <> 'INSERT' then
                execute builder into old_key using old;
            end if;
            if tg_op <> 'DELETE' then
                execute builder into new_key using new;
            end if;
        exception when others then
            old_key := null;
            new_key := null;
        end;
    end;
    perform levee.append(tg_relid, old_key, new_key);
    return null;
end
