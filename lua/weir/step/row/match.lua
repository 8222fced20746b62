local check = require "weir.check"
local duration = require "weir.duration"
local fields = require "weir.fields"
local functions = require "weir.functions"
local mistake = require "weir.mistake"
local partition = require "weir.partition"
local stream = require "weir.stream"

-- The runtime has one bit for each step in a 64-bit word.
local MAX_STEPS = 64

---@alias weir.MatchStep { name: string, fn: integer, absent: boolean? }

---A checker for one of `steps`.
---@param input weir.Stream
---@return weir.Checker
local function one_step(input)
  return function(value, label)
    local is_pair = type(value) == "table" and #value == 2 and type(value[2]) == "function"
    check.expect(is_pair, "each of " .. label, 'a name and a function, as in { "start", function(r) ... end }', value)
    local name, named = check.name(value[1], "a step's name in :match"), check.merge(value)
    named[1], named[2] = nil, nil
    local options = check.options(("the step `%s` of :match"):format(name), named, { absent = check.boolean })
    return { name = name, fn = functions.declare(value[2], label, "filter", { input.fields }), absent = options.absent }
  end
end

---@param steps weir.MatchStep[]
---@return string[] names the steps' names, with a mark on those that are `absent`
local function check_steps(steps)
  if #steps == 0 or #steps > MAX_STEPS then mistake.raise("`steps` of :match needs from 1 to %d steps", MAX_STEPS) end
  local names, is_taken = {}, {}
  for i, step in ipairs(steps) do
    if is_taken[step.name] then mistake.raise("two steps of :match are called `%s`; rename one", step.name) end
    if step.absent and (i < #steps or i == 1) then
      mistake.raise("`%s` of :match cannot be `absent`: only the last step can, after at least one other", step.name)
    end
    names[i], is_taken[step.name] = (step.absent and "no " or "") .. step.name, true
  end
  return names
end

---The output fields, named STEP_FIELD. Those of all steps but the last are noted in `node.needs`.
---@param node table
---@return weir.Field[]
local function kept_fields(node)
  local output = {}
  for _, step in ipairs(node.steps) do
    for _, field in ipairs(step.absent and {} or node.kept) do
      output[#output + 1] = fields.like(field, { name = step.name .. "_" .. field.name })
      if step ~= node.steps[#node.steps] then node.needs[output[#output].name] = { { field.name } } end
    end
  end
  return output
end

---@param input weir.Stream
---@param given table
---@return weir.Stream
return function(input, given)
  local node = check.options(":match", given, check.merge(partition.checkers(input), {
    steps = check.list_of(one_step(input)),
    within = duration.on(input.clock, "not negative"),
    keep = check.list_of(fields.name_in(input.fields)),
  }), { "steps", "within" })
  local key, names = partition.settle(":match", input, node), check_steps(node.steps)
  node.held, node.kept, node.needs = node.keep or { input.clock.field }, {}, {}
  for i, name in ipairs(node.held) do node.kept[i] = fields.get(input.fields, name) end
  node.kind, node.expire, node.identity = "match", node.within, names
  node.fields = fields.concat({ fields.of_clock("at", input.clock) }, key, kept_fields(node))
  node.waits = node.steps[#node.steps].absent or false
  node.burst = node.waits and node.max_keys or 0
  node.summary = ("%s, within %s"):format(table.concat(names, ", "), given.within)
  return stream.add({ input }, node, { kind = input.clock.kind, unit = input.clock.unit, field = "at" })
end
