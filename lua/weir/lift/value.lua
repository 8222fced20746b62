-- What a register may hold: for each kind of Lua value, when it is of that kind and which term then gives it.
-- The conditions exclude each other. They mean nothing for a row that takes another path, or that has failed.
local logic = require "weir.lift.logic"
local term = require "weir.lift.term"

local value = {}

---@alias weir.Kind "nil"|"false"|"true"|"integer"|"float"|"string"|"object"

---@class weir.Value
---For each kind, when the value is of it; a kind that it never has is left out.
---@field when table<weir.Kind, weir.Condition>
---@field terms table<weir.Kind, weir.Term> the term that gives it, for numbers, strings and the tables in `tables`
---@field argument integer? if the object is a row, which argument it is
---If the object is one of the script's tables, those that it may be at present, each with a name.
---@field tables table<table, string>?
---@field parameter weir.Parameter? set if it was read from outside the function

---@type weir.Kind[]
value.KINDS = { "float", "integer", "string", "true", "false", "nil", "object" }

local ALWAYS, NEVER = logic.ALWAYS, logic.NEVER

---@param kind weir.Kind
---@param given weir.Term?
---@return weir.Value
function value.of(kind, given) return { when = { [kind] = ALWAYS }, terms = { [kind] = given } } end

value.NIL = value.of "nil"

---@param lua_value any
---@return weir.Kind
function value.kind_of(lua_value)
  local lua_type = type(lua_value)
  if lua_type == "nil" or lua_type == "boolean" then return tostring(lua_value) end
  return lua_type == "number" and math.type(lua_value) or lua_type == "string" and "string" or "object"
end

---@param constant boolean|number|string|nil
---@return weir.Value
function value.constant(constant)
  local has_term = constant and constant ~= true
  return value.of(value.kind_of(constant), has_term and term.constant(constant --[[@as number]]) or nil)
end

---@param some weir.Value
---@param ... weir.Kind
---@return weir.Condition
function value.is(some, ...)
  local condition = NEVER
  for _, kind in ipairs { ... } do condition = logic.either(condition, some.when[kind] or NEVER) end
  return condition
end

---@param some weir.Value
---@return weir.Condition
function value.is_truthy(some) return logic.opposite(value.is(some, "nil", "false")) end

---@param condition weir.Condition
---@param yes weir.Term?
---@param no weir.Term?
---@return weir.Term?
function value.select(condition, yes, no)
  if not (yes and no) or yes == no then return yes or no end
  return term.of("select", condition, yes, no)
end

---@param a weir.Value
---@param b weir.Value
---@return table<table, string>?
local function tables_of_either(a, b)
  if not a.when.object then return b.when.object and b.tables end
  if not b.when.object then return a.tables end
  if not (a.tables and b.tables) then return nil end
  local either = {}
  for _, tables in ipairs { a.tables, b.tables } do
    for sample, name in pairs(tables) do either[sample] = name end
  end
  return either
end

---`yes` where the condition holds, else `no`. A choice between objects can be used only if both are tables.
---@param condition weir.Condition
---@param yes weir.Value
---@param no weir.Value
---@return weir.Value
function value.choose(condition, yes, no)
  if yes == no or condition == ALWAYS then return yes end
  if condition == NEVER then return no end
  local chosen = { when = {}, terms = {} }
  for _, kind in ipairs(value.KINDS) do
    local from_yes = logic.both(condition, yes.when[kind] or NEVER)
    local from_no = logic.choose(condition, NEVER, no.when[kind] or NEVER)
    if from_yes ~= NEVER or from_no ~= NEVER then
      chosen.when[kind] = logic.either(from_yes, from_no)
      chosen.terms[kind] = value.select(condition, from_yes ~= NEVER and yes.terms[kind] or nil,
        from_no ~= NEVER and no.terms[kind] or nil)
    end
  end
  chosen.tables = tables_of_either(yes, no)
  return chosen
end

---@param condition weir.Condition
---@return weir.Value
function value.boolean(condition) return value.choose(condition, value.of "true", value.of "false") end

---The value without the kinds that it cannot have where `path` holds.
---@param some weir.Value
---@param path weir.Condition
---@return weir.Value
function value.within(some, path)
  local narrowed, count, last = { when = {}, terms = {} }, 0, nil
  for _, kind in ipairs(value.KINDS) do
    if logic.both(path, some.when[kind] or NEVER) ~= NEVER then
      narrowed.when[kind], narrowed.terms[kind] = some.when[kind], some.terms[kind]
      count, last = count + 1, kind
    end
  end
  if last and count == 1 then narrowed.when[last] = ALWAYS end
  narrowed.argument, narrowed.parameter, narrowed.tables = some.argument, some.parameter, some.tables
  return narrowed
end

return value
