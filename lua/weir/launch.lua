-- What the runtime calls to load a script, and to describe it.
local graph = require "weir.graph"
local mistake = require "weir.mistake"
local native = require "weir.native"
local plan = require "weir.plan"
local state = require "weir.state"

local launch = {}

local IS_HOST_FORMAT = { msgpack = true, json = true, csv = true }

---@type weir.Plan
local made

---@param flag string
---@param list string[] the flag's values, each such as "ticks=a.csv"
---@return table<string, string>
local function by_name(flag, list)
  local paths = {}
  for _, pair in ipairs(list) do
    local name, path = pair:match "^([^=]+)=(.+)$"
    if not name then error(("%s takes NAME=FILE, not %s"):format(flag, pair), 0) end
    if paths[name] then error(("%s is given twice for `%s`"):format(flag, name), 0) end
    paths[name] = path
  end
  return paths
end

---The script is a coroutine, so that `weir.run()` can wait in it for the end of the run.
local function resume_script(...)
  local is_well, problem = coroutine.resume(graph.script, ...)
  if is_well then return end
  local message = tostring(problem)
  error(message:find ":%d+: " and message or mistake.where(graph.script) .. ": " .. message, 0)
end

---@param path string
---@param arguments string[]
local function run_script(path, arguments)
  local folder = path:match "^(.*)/" or "."
  package.path = ("%s/?.lua;%s/?/init.lua;%s"):format(folder, folder, package.path)
  arguments[0] = path
  rawset(_G, "arg", arguments)
  require "weir"
  local chunk, problem = loadfile(path, "t")
  if not chunk then error(problem, 0) end
  graph.script = coroutine.create(chunk)
  resume_script(table.unpack(arguments))
end

---Runs the script, if there is one to run, and makes the plan.
---@param request table the settings, with `path`, `arguments` and any saved `state`
---@return weir.Plan
function launch.load(request)
  if request.path then
    request.inputs, request.outputs = by_name("--in", request.inputs), by_name("--out", request.outputs)
    if request.format and not IS_HOST_FORMAT[request.format] then
      error(('`format` in the options must be "msgpack", "json" or "csv", not "%s"'):format(request.format), 0)
    end
    graph.settings = request
    if request.state then state.restore(request.state) end
    request.state = nil
    run_script(request.path, request.arguments)
  end
  made = mistake.at(request.path or mistake.where(), plan.make, request.unedited_windows)
  return made
end

---Frees the large parts of the plan once the runtime has copied it, above all the rows written in the script.
function launch.lighten()
  graph.attachments = {}
  for _, channel in ipairs(made.channels) do channel.connector, channel.signature = nil, nil end
  for _, node in ipairs(made.steps) do node.signature, node.place = nil, nil end
end

---@param sizes weir.Sizes
---@param as_json boolean
---@return string
function launch.describe(sizes, as_json) return require("weir.describe")[as_json and "json" or "text"](made, sizes) end

---Runs what follows `weir.run()` in the script, if anything does.
---@param stats string the run's counts, as msgpack
function launch.finish(stats)
  if graph.script and coroutine.status(graph.script) == "suspended" then resume_script(native.unpack(stats)) end
end

launch.restore, launch.tables = state.restore, state.tables

return launch
