#include "script/window_view.h"

#include <lauxlib.h>

static const char type_name[] = "weir.Window";

static const WindowLoan *open_loan(lua_State *lua) {
  const WindowLoan *loan = lua_touserdata(lua, 1);
  // The quick test spares looking up the metatable by its name.
  if (lua_rawlen(lua, 1) != sizeof *loan || !lua_isuserdata(lua, 1) || loan->type != type_name) {
    loan = luaL_checkudata(lua, 1, type_name);
  }
  if (!loan->view) luaL_error(lua, "a window cannot be used after its call has ended; keep its rows instead");
  return loan;
}

static void push_row(lua_State *lua, const WindowLoan *loan, lua_Integer position) {
  const WindowView *view = loan->view;
  if (position >= 1 && (lua_Unsigned)position <= view->count) {
    row_table_push(loan->rows, lua, view->row(view->context, (size_t)position - 1), loan->may_reuse);
  } else {
    lua_pushnil(lua);
  }
}

static const Value *named_part(lua_State *lua, const WindowView *view, const char *name) {
  if (strcmp(name, "start") == 0) return &view->start;
  if (strcmp(name, "stop") == 0) return &view->stop;
  if (strcmp(name, "first_index") != 0) {
    luaL_error(lua, "`%s` is no part of a window; it has `start`, `stop`, `first_index`, and its rows as w[i]", name);
  }
  return &view->first_index;
}

static int index_window(lua_State *lua) {
  const WindowLoan *loan = open_loan(lua);
  if (lua_type(lua, 2) == LUA_TSTRING) {
    script_push_value(lua, named_part(lua, loan->view, lua_tostring(lua, 2)));
  } else {
    push_row(lua, loan, lua_tointeger(lua, 2));
  }
  return 1;
}

static int count_rows(lua_State *lua) {
  lua_pushinteger(lua, (lua_Integer)open_loan(lua)->view->count);
  return 1;
}

static int next_row(lua_State *lua) {
  lua_Integer position = luaL_intop(+, luaL_checkinteger(lua, 2), 1);
  lua_pushinteger(lua, position);
  push_row(lua, open_loan(lua), position);
  return lua_isnil(lua, -1) ? 1 : 2;
}

static int walk_rows(lua_State *lua) {
  lua_pushcfunction(lua, next_row);
  lua_pushvalue(lua, 1);
  lua_pushinteger(lua, 0);
  return 3;
}

static int refuse_change(lua_State *lua) {
  return luaL_error(lua, "a window cannot be changed; copy its rows with table.move(w, 1, #w, 1, {})");
}

WindowLoan *window_view_push(lua_State *lua, const WindowView *view, const RowTable *rows, bool may_reuse) {
  static const luaL_Reg methods[] = {
      {"__index", index_window}, {"__len", count_rows}, {"__pairs", walk_rows}, {"__newindex", refuse_change}, {0}};
  WindowLoan *loan = lua_newuserdatauv(lua, sizeof *loan, 0);
  *loan = (WindowLoan){type_name, view, rows, may_reuse};
  if (lua_rawgetp(lua, LUA_REGISTRYINDEX, type_name) == LUA_TNIL) {
    lua_pop(lua, 1);
    luaL_newmetatable(lua, type_name);
    luaL_setfuncs(lua, methods, 0);
    lua_pushvalue(lua, -1);
    lua_rawsetp(lua, LUA_REGISTRYINDEX, type_name);
  }
  lua_setmetatable(lua, -2);
  return loan;
}
