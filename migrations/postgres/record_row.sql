
declare
    old_key json;
    new_key json;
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
        -- A column was renamed, dropped or given another type. The write must go on.
        old_key := null;
        new_key := null;
    end;
    perform levee.append(tg_relid, old_key, new_key);
    return null;
end
