// A protected call costs more than a short function does, so a whole batch of rows runs inside one.
#include "script/callback.h"

#include <lauxlib.h>

#include "script/host_private.h"
#include "script/pack.h"
#include "script/window_view.h"

typedef struct Callback {
  Function function;
  LuaHost *host;
  uint32_t position;  // among the script's functions
  const char *where;
  int function_reference;
  int window_reference;  // keeps the last window's userdata alive until `call_once` has marked it as ended
  RowTable *tables;      // by the argument's position
  size_t table_count;
  size_t parameter_count;  // SIZE_MAX unless it is known
} Callback;

// Calls for a batch of rows. Each result goes to `passed`, or to `field` or `out_fields` of a target.
typedef struct Batch {
  Callback *callback;
  const Word *const *rows;
  size_t count, done;
  bool *passed;
  const Field *field;
  const Field *const *out_fields;
  Word *const *targets;
  Fault *fault;
  uint64_t call_number;  // of the call in progress
} Batch;

// One call. Its result goes to `packed`, or else to `result`.
typedef struct Call {
  Callback *callback;
  const Argument *arguments;
  size_t count;
  Buffer *packed;
  Value *result;
  WindowLoan *loan;
  Fault *fault;
  bool is_done;
} Call;

// A function that sends a message can be called again before it returns, and the outer call still uses its table.
static bool may_reuse_tables(const Callback *callback) { return callback->host->open_calls == 1; }

// A function can catch the watchdog's error in its last instruction and so return. It has timed out all the same.
static void call_in_time(const Callback *callback, lua_State *lua, int argument_count) {
  lua_call(lua, argument_count, 1);
  if (watchdog_is_overdue(&callback->host->watchdog)) luaL_error(lua, "overdue");
}

// Counts the call that is about to be made. False if this turn is a replay, in which that call timed out.
static inline bool begin_call(const Callback *callback, uint64_t *number, Fault *fault) {
  Timeouts *timeouts = &callback->host->timeouts;
  *number = timeouts->call_counts[callback->position]++;
  return !timeouts->recorded_count || !timeouts_replay(timeouts, callback->position, *number, fault);
}

static void run_protected(const Callback *callback, lua_CFunction body, void *context, const uint64_t *call_number,
                          Fault *fault) {
  LuaHost *host = callback->host;
  if (host_run(host, body, context, callback->where, fault) || !host->has_timed_out) return;
  timeouts_report(&host->timeouts, callback->position, *call_number, fault);
}

static inline void push_function_and_row(const Batch *batch, lua_State *lua) {
  const Callback *callback = batch->callback;
  lua_rawgeti(lua, LUA_REGISTRYINDEX, callback->function_reference);
  row_table_push(&callback->tables[0], lua, batch->rows[batch->done], may_reuse_tables(callback));
}

// These two make the call for the batch's next row, and leave one value on the stack.

static inline bool call_for_result(const Batch *batch, lua_State *lua) {
  push_function_and_row(batch, lua);
  call_in_time(batch->callback, lua, 1);
  if (batch->passed) {
    batch->passed[batch->done] = lua_toboolean(lua, -1);
    return true;
  }
  return script_store(lua, -1, batch->field, batch->targets[batch->done], batch->fault);
}

static bool call_to_fill(const Batch *batch, lua_State *lua) {
  const RowTable *out = &batch->callback->tables[1];
  row_table_push_empty(out, lua, may_reuse_tables(batch->callback));
  push_function_and_row(batch, lua);
  lua_pushvalue(lua, -3);
  call_in_time(batch->callback, lua, 2);
  lua_pop(lua, 1);
  return row_table_store_in(out, lua, lua_gettop(lua), batch->out_fields, batch->targets[batch->done], batch->fault);
}

static int run_batch(lua_State *lua) {
  Batch *batch = lua_touserdata(lua, 1);
  const Callback *callback = batch->callback;
  for (; batch->done < batch->count; batch->done++) {
    if (!begin_call(callback, &batch->call_number, batch->fault)) break;
    watchdog_restart(&callback->host->watchdog);
    if (!(batch->out_fields ? call_to_fill(batch, lua) : call_for_result(batch, lua))) break;
    lua_pop(lua, 1);
  }
  return 0;
}

static size_t call_on_rows(Batch *batch) {
  run_protected(batch->callback, run_batch, batch, &batch->call_number, batch->fault);
  return batch->done;
}

static size_t test(Function *self, const Word *const *rows, size_t count, bool *passed, Fault *fault) {
  return call_on_rows(&(Batch){(Callback *)self, rows, count, .passed = passed, .fault = fault});
}

static size_t compute(Function *self, const Word *const *rows, size_t count, const Field *field, Word *const *targets,
                      Fault *fault) {
  return call_on_rows(&(Batch){(Callback *)self, rows, count, .field = field, .targets = targets, .fault = fault});
}

static size_t fill(Function *self, const Word *const *rows, size_t count, const Field *const *fields,
                   Word *const *targets, Fault *fault) {
  return call_on_rows(
      &(Batch){(Callback *)self, rows, count, .out_fields = fields, .targets = targets, .fault = fault});
}

static void push_frames(lua_State *lua, const Bytes *frames, size_t count) {
  lua_createtable(lua, (int)count, 0);
  for (size_t i = 0; i < count; i++) {
    lua_pushlstring(lua, frames[i].data, frames[i].size);
    lua_rawseti(lua, -2, (lua_Integer)i + 1);
  }
}

static void push_argument(Call *call, lua_State *lua, size_t position) {
  const Callback *callback = call->callback;
  const Argument *argument = &call->arguments[position];
  if (argument->kind == ARGUMENT_VALUE) {
    script_push_value(lua, &argument->value);
  } else if (argument->kind == ARGUMENT_FRAMES && position < callback->parameter_count) {
    push_frames(lua, argument->frames.items, argument->frames.count);
  } else if (argument->kind == ARGUMENT_WINDOW) {
    call->loan = window_view_push(lua, argument->window, &callback->tables[position], may_reuse_tables(callback));
    lua_pushvalue(lua, -1);
    lua_rawseti(lua, LUA_REGISTRYINDEX, callback->window_reference);
  } else if (argument->kind != ARGUMENT_FRAMES && argument->row) {
    row_table_push(&callback->tables[position], lua, argument->row, may_reuse_tables(callback));
  } else {
    lua_pushnil(lua);  // no row, or frames that the function does not take
  }
}

// A `custom` aggregate may give a table, for an `any`. Returns the table at the top of the stack as msgpack, which a
// pushed Lua string keeps alive.
static Value pack_top(lua_State *lua) {
  char room[FIRST_PACK_BYTES];
  Bytes packed = script_pack_whole(lua, -1, room);
  return (Value){VALUE_PACKED, .text = {lua_pushlstring(lua, packed.data, packed.size), packed.size}};
}

static bool take_result(const Call *call, lua_State *lua) {
  const LuaHost *host = call->callback->host;
  if (call->packed) return lua_isnil(lua, -1) || script_pack(lua, -1, call->packed, host->pack_depth, call->fault);
  *call->result = call->loan && lua_istable(lua, -1) ? pack_top(lua) : script_to_value(lua, -1);
  if (call->result->kind >= VALUE_TEXT) lua_rawseti(lua, LUA_REGISTRYINDEX, host->result_reference);
  return true;
}

static int run_call(lua_State *lua) {
  enum { FIRST_ARGUMENT = 2 };  // the arguments stay below the call, so that a state can be read back
  Call *call = lua_touserdata(lua, 1);
  const Callback *callback = call->callback;
  int count = (int)call->count;
  for (int i = 0; i < count; i++) push_argument(call, lua, (size_t)i);
  lua_rawgeti(lua, LUA_REGISTRYINDEX, callback->function_reference);
  for (int i = 0; i < count; i++) lua_pushvalue(lua, FIRST_ARGUMENT + i);
  call_in_time(callback, lua, count);
  for (int i = 0; i < count; i++) {
    if (call->arguments[i].kind != ARGUMENT_STATE) continue;
    if (!row_table_store(&callback->tables[i], lua, FIRST_ARGUMENT + i, call->arguments[i].state, call->fault))
      return 0;
  }
  call->is_done = take_result(call, lua);
  return 0;
}

static bool call_once(Call *call) {
  uint64_t number = 0;
  if (!begin_call(call->callback, &number, call->fault)) return false;
  run_protected(call->callback, run_call, call, &number, call->fault);
  if (call->loan) call->loan->view = NULL;
  return call->is_done;
}

static bool call_for_value(Function *self, const Argument *arguments, size_t count, Value *result, Fault *fault) {
  return call_once(&(Call){(Callback *)self, arguments, count, .result = result, .fault = fault});
}

static bool pack(Function *self, const Argument *arguments, size_t count, Buffer *packed, Fault *fault) {
  return call_once(&(Call){(Callback *)self, arguments, count, .packed = packed, .fault = fault});
}

Function *callback_create(LuaHost *host, Arena *arena, const Plan *plan, uint32_t position) {
  const Plan *arguments = plan_get(plan, "arguments");
  Callback *callback = ARENA_NEW(arena, Callback);
  *callback =
      (Callback){.function = {test, compute, fill, call_for_value, pack},
                 .host = host,
                 .position = position,
                 .where = plan_text(plan, "where"),
                 .tables = ARENA_ARRAY(arena, RowTable, arguments->count),
                 .table_count = arguments->count,
                 .parameter_count = plan_has(plan, "parameter_count") ? plan_size(plan, "parameter_count") : SIZE_MAX};
  for (size_t i = 0; i < arguments->count; i++) row_table_init(&callback->tables[i], arena, &arguments->items[i]);
  return &callback->function;
}

void callback_bind(Function *function, lua_State *lua) {
  Callback *callback = (Callback *)function;
  callback->function_reference = script_reference(lua, "fn");
  lua_pushboolean(lua, false);
  callback->window_reference = luaL_ref(lua, LUA_REGISTRYINDEX);
  lua_getfield(lua, -1, "arguments");
  for (size_t i = 0; i < callback->table_count; i++) {
    lua_geti(lua, -1, (lua_Integer)i + 1);
    row_table_bind(&callback->tables[i], lua);
    lua_pop(lua, 1);
  }
  lua_pop(lua, 1);
}

const Schema *callback_schema(const Function *function, size_t position) {
  return ((const Callback *)function)->tables[position].schema;
}
