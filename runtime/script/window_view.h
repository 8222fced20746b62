// The `w` of a custom aggregate: a list of rows that are made when they are asked for.
#ifndef WEIR_SCRIPT_WINDOW_VIEW_H
#define WEIR_SCRIPT_WINDOW_VIEW_H

#include "script/row_table.h"

// Lives in Lua's heap, so a script may keep it. Set `view` to NULL when the call ends: any use is then an error.
typedef struct WindowLoan {
  const char *type;  // identifies this userdata without a metatable lookup
  const WindowView *view;
  const RowTable *rows;
  bool may_reuse;
} WindowLoan;

// May raise. `may_reuse` is as for `row_table_push`.
WindowLoan *window_view_push(lua_State *lua, const WindowView *view, const RowTable *rows, bool may_reuse);

#endif
