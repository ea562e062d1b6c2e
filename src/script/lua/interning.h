/*
 * Replaces the function by which Lua 5.1 interns a string, for one that uses interning.rs's hash.
 * build.rs has lua.h include this file, and it has an effect only in Lua's lstring.c.
 */
#ifdef lstring_c

/* lstring.h needs these, which lua.h has yet to declare. */
typedef LUA_NUMBER lua_Number;
typedef struct lua_Debug lua_Debug;
typedef void (*lua_Hook)(lua_State *, lua_Debug *);

#include "lstring.h"

unsigned int levee_hash_lua_string(const char *bytes, size_t length);

/* Further down in lstring.c: adds a string that is known to be new. */
static TString *newlstr(lua_State *, const char *bytes, size_t length, unsigned int hash);

TString *luaS_newlstr(lua_State *state, const char *bytes, size_t length) {
    global_State *global = G(state);
    unsigned int hash = levee_hash_lua_string(bytes, length);
    GCObject *link = global->strt.hash[lmod(hash, global->strt.size)];
    for (; link != NULL; link = link->gch.next) {
        TString *string = rawgco2ts(link);
        if (string->tsv.hash != hash || string->tsv.len != length) continue;
        if (memcmp(getstr(string), bytes, length) != 0) continue;
        /* One that awaits the collector's sweep is in use again. */
        if (isdead(global, link)) changewhite(link);
        return string;
    }
    return newlstr(state, bytes, length, hash);
}

/* Lua's own is compiled under a name that nothing calls. */
#define luaS_newlstr luaS_newlstr_replaced

#endif
