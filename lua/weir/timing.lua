-- The options of time, which sources and :retime share. runtime/time/sorter.h reads what they put in a node.
local check = require "weir.check"
local duration = require "weir.duration"
local fields = require "weir.fields"
local mistake = require "weir.mistake"

local timing = {}

local DEFAULT_BUFFER = 65536
local DEFAULT_MAX_AHEAD = duration.UNITS.h

---How the rows come that are to be put in order.
---@class weir.Supply
---@field is_live boolean?
---@field is_recorded boolean?
---@field is_finite boolean? they come from a file, a list or a pipe
---@field may_pause boolean? their input is not live, but may stay open and silent, as a pipe may
---@field is_declared_live boolean? the script's own connector is live, whatever stands in for it in this run

---The nodes that must choose `idle` if anything waits on them.
---@type table<weir.Node, true>
local lack_idle = setmetatable({}, { __mode = "k" })

---The notice for each source that has a time field and yet goes by arrival.
---@type table<weir.Node, string>
local arrival_notices = setmetatable({}, { __mode = "k" })

---Durations and names of fields are checked later, once the fields and the kind of time are known.
---@type table<string, weir.Checker>
timing.checkers = {
  time = check.text, buffer = check.count, lateness = check.any, max_ahead = check.any, idle = check.any,
  clock_by = check.any, max_keys = check.count, expire = check.any,
}

---The clock of a stream whose time is in a field.
---@param list weir.Field[]
---@param name string
---@return weir.Clock
function timing.clock_of_field(list, name)
  local field = fields.get(list, name)
  if field.optional or (field.type ~= "time" and field.type ~= "int") then
    mistake.raise("the `time` field `%s` must be a time or an int, and not optional; it is %s", name,
      fields.type_text(field))
  end
  return { kind = field.type, unit = field.unit, field = name }
end

---Makes a source that uses arrival time print a notice if a step below it uses a duration: its script most likely meant
---`field`. Returns the clock of its output.
---@param node weir.Node
---@param clock weir.Clock
---@param field string
---@return weir.Clock
function timing.suspect_unused(node, clock, field)
  arrival_notices[node] = ('it goes by the time at which its rows arrive, not by `%s`; to go by that, give it '
    .. '`time = "%s"`'):format(field, field)
  return check.merge(clock, { on_duration = function() node.notice = arrival_notices[node] end })
end

---@param what string
---@param options table
function timing.require_none(what, options)
  for _, option in ipairs { "lateness", "buffer", "max_ahead", "clock_by", "max_keys", "expire" } do
    if options[option] then
      mistake.raise("`%s` of %s needs `time`, the field that holds each row's time", option, what)
    end
  end
end

---@param what string
---@param options table
---@param name string
---@param clock weir.Clock
---@return integer|false|nil
local function duration_option(what, options, name, clock)
  return options[name] and duration.on(clock, "not negative")(options[name], ("`%s` of %s"):format(name, what))
end

---@param node weir.Node
---@param max_ahead integer|false|nil
---@param clock weir.Clock
---@param supply weir.Supply
local function add_guard(node, max_ahead, clock, supply)
  if max_ahead == nil and clock.kind == "time" then max_ahead = DEFAULT_MAX_AHEAD end
  if not max_ahead then return end
  if clock.kind == "time" and (supply.is_live or supply.is_recorded) then
    node.guard, node.max_ahead = "clock", max_ahead
  elseif supply.is_finite then
    node.guard, node.max_ahead = "neighbours", max_ahead
  elseif supply.is_declared_live then
    mistake.raise "`max_ahead` on a live source compares with the machine's clock, so its time cannot be an `int`"
  end
end

---@param what string
---@param node weir.Node
---@param options table
---@param can_be_silent boolean?
local function add_senders(what, node, options, can_be_silent)
  if options.clock_by == nil then
    local option = options.max_keys and "max_keys" or options.expire and "expire"
    if option then mistake.raise("`%s` of %s needs `clock_by`, the fields that name a row's sender", option, what) end
    return
  end
  local label = ("`clock_by` of %s"):format(what)
  node.clock_by = check.list_of(fields.name_in(node.fields))(options.clock_by, label)
  local named = {}
  for _, name in ipairs(node.clock_by) do
    if name == node.time then mistake.raise("%s cannot hold the `time` field", label) end
    if named[name] then mistake.raise("%s names `%s` twice", label, name) end
    named[name] = true
  end
  if #node.clock_by == 0 then mistake.raise("%s must name at least one field", label) end
  if not options.max_keys then mistake.raise("%s with `clock_by` needs `max_keys`: the most senders at once", what) end
  node.max_keys = options.max_keys
  -- It is a length of silence, so it is on the machine's clock even where time is an `int`.
  local expire = options.expire and duration.real(options.expire, ("`expire` of %s"):format(what))
  node.expire = can_be_silent and expire or nil
end

---@param node weir.Node
---@param options table
local function add_buffer(node, options)
  local never_holds = node.lateness == 0 and node.guard ~= "clock" and not node.is_live and not node.clock_by
  -- With `lateness`, each sender has a row or two waiting at all times.
  local default = math.min(math.max(DEFAULT_BUFFER, 2 * (node.max_keys or 0)), check.MAX_COUNT)
  node.buffer = never_holds and 0 or options.buffer or default
  node.may_spill = not never_holds and not options.buffer
end

---Gives a node event time. Returns the clock of its output.
---@param what string such as "weir.source"
---@param node weir.Node a node whose `fields` are already set
---@param options table
---@param clock weir.Clock
---@param supply weir.Supply
---@return weir.Clock
function timing.add(what, node, options, clock, supply)
  if not options.lateness then
    mistake.raise("%s%s needs `lateness`: how far out of order rows may come, such as %s", what,
      node.kind == "source" and " with `time`" or "", clock.kind == "int" and "0" or '"0s"')
  end
  node.time, node.has_int_time = options.time, clock.kind == "int"
  node.lateness = duration_option(what, options, "lateness", clock)
  add_guard(node, duration_option(what, options, "max_ahead", clock), clock, supply)
  local idle = duration_option(what, options, "idle", clock)
  if idle and clock.kind == "int" and supply.is_declared_live then
    mistake.raise "`idle` moves the watermark at the clock's pace, which `int` time has not; only `idle = false` fits"
  end
  local can_be_silent = supply.is_live or supply.is_recorded or supply.may_pause
  node.idle = clock.kind == "time" and can_be_silent and idle or nil
  lack_idle[node] = supply.is_declared_live and options.idle == nil or nil
  add_senders(what, node, options, can_be_silent)
  add_buffer(node, options)
  return check.merge(clock, { by = node.clock_by })
end

---@param node weir.Node
local function require_idle(node)
  if not lack_idle[node] or node.lateness == 0 and not node.is_awaited then return end
  mistake.raise('%s would wait on %s while it is silent; give it `idle = "10s"`, after which its time '
    .. "moves on with the clock, or `idle = false`, to wait for its next message",
    node.is_awaited and "windows or joins" or "rows",
    node.kind == "retime" and ":retime" or ("the source `%s`"):format(node.name))
end

---For each node, the sources and :retime steps above it at which its time starts.
---@param nodes weir.Node[]
---@return weir.Node[][]
local function find_starts(nodes)
  local starts = {}
  for id, node in ipairs(nodes) do
    local is_start = node.kind == "source" or node.kind == "retime" or node.kind == "rejects"
    local own, seen = is_start and not node.is_static and { node } or {}, {}
    for _, input in ipairs(not is_start and node.inputs or {}) do
      for _, start in ipairs(starts[input]) do
        if not seen[start] then own[#own + 1], seen[start] = start, true end
      end
    end
    starts[id] = own
  end
  return starts
end

---Sets `partners`: a side with `idle` that has had no row starts its time from where one of its partners did.
---@param own weir.Node[]
---@param others weir.Node[]
local function add_partners(own, others)
  for _, node in ipairs(own) do
    for _, other in ipairs(node.idle and others or {}) do
      node.partners = node.partners or {}
      if other ~= node and other.kind ~= "rejects" then table.insert(node.partners, other.id) end
    end
  end
end

---Settles what only the whole graph shows.
---@param nodes weir.Node[]
function timing.settle(nodes)
  local starts = find_starts(nodes)
  for id, node in ipairs(nodes) do
    for _, start in ipairs(starts[id]) do
      start.is_awaited = start.is_awaited or node.waits
      if node.waits and #node.inputs == 1 then start.notice = arrival_notices[start] or start.notice end
    end
    if #node.inputs == 2 and node.waits then
      add_partners(starts[node.inputs[1]], starts[node.inputs[2]])
      add_partners(starts[node.inputs[2]], starts[node.inputs[1]])
    end
  end
  for _, node in ipairs(nodes) do mistake.at(node.where, require_idle, node) end
end

return timing
