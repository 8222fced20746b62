-- Tables: what `weir.table` and `:table` return. Unlike a stream, one can only be joined to.
local mistake = require "weir.mistake"

local tables = {}

---@class weir.Table
---@field join fun(left: weir.Stream, options: table): weir.Stream

local Table = { __name = "weir.Table" }

function Table.__index(_, name)
  mistake.raise("a table has no `%s`; it goes to the right of a join, as in stream:join(table, { on = ... })", name)
end

---@param join fun(left: weir.Stream, options: table): weir.Stream declares a join with this table
---@return weir.Table
function tables.new(join) return setmetatable({ join = join }, Table) end

---@param value any
---@return boolean
function tables.is(value) return getmetatable(value) == Table end

return tables
