// `weir.json`, `weir.msgpack`, `weir.null` and `weir.list`.
#ifndef WEIR_SCRIPT_FORMATS_H
#define WEIR_SCRIPT_FORMATS_H

#include <lua.h>

// Pushes a table with those four names.
void formats_open(lua_State *lua);

// Like `weir.json.encode`, for weir's own reports: bytes that are not UTF-8 are replaced, and raise no error.
int formats_report_json(lua_State *lua);

#endif
