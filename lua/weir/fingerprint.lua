-- A hash of all that decides a script's results, apart from its input: its text, the files that it has loaded, its
-- arguments and its static tables. A journal replays exactly only through a script with the same fingerprint.
--
-- Paths are left out, so that a script's folder can be moved.
local graph = require "weir.graph"
local native = require "weir.native"

local fingerprint = {}

---The script, the modules that it has required, and what it has given to `dofile` or `loadfile`.
---@param arguments table the script's `arg`
---@return string[] paths
local function source_files(arguments)
  local paths = { arguments[0] }
  for name in pairs(package.loaded) do
    local is_from_file = type(name) == "string" and not package.preload[name]
    paths[#paths + 1] = is_from_file and package.searchpath(name, package.path) or nil
  end
  for path in pairs(native.loaded_files()) do paths[#paths + 1] = path end
  return paths
end

---@param connector table the plan of a static table's connector: a file, or chunks in memory
---@param hash integer
---@return integer
local function add_table(connector, hash)
  if connector.path then return native.hash_file(connector.path, hash) end
  for _, chunk in ipairs(connector.chunks) do hash = native.hash(chunk, hash) end
  return hash
end

---Call once the script has ended.
---@return integer
function fingerprint.of_script()
  local arguments, hash = graph.settings["arguments"] or rawget(_G, "arg") or {}, 0
  -- A sum, as the files come in no fixed order.
  for _, path in ipairs(source_files(arguments)) do hash = hash + native.hash_file(path, 0) end
  for _, argument in ipairs(arguments) do hash = native.hash(tostring(argument), hash) end
  for _, node in ipairs(graph.nodes) do
    local attachment = node.is_static and graph.attachments[node]
    if attachment then hash = add_table(attachment.connector.plan, hash) end
  end
  return hash
end

return fingerprint
