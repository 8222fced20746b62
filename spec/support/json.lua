-- JSON that keeps every digit, and keeps 3 apart from 3.0. A null is nil.
local dkjson = require "dkjson"

local json = { null = dkjson.null }

function json.decode(text)
  local value, position, problem = dkjson.decode(text, 1, nil, nil, nil)
  if problem or text:find("%S", position) then error(("not JSON: %q"):format(text:sub(1, 300)), 2) end
  return value
end

function json.decode_lines(text)
  local values = {}
  for line in text:gmatch("[^\n]+") do values[#values + 1] = json.decode(line) end
  return values
end

-- dkjson alone would write 14 digits of a float, and take { n = 3 } for a list of three.
local exact_number = {
  __tojson = function(box)
    if math.type(box.value) == "integer" then return tostring(box.value) end
    local text = ("%.17g"):format(box.value)
    return text:find("^-?%d+$") and text .. ".0" or text
  end,
}

local function with_exact_numbers(value)
  if math.type(value) then return setmetatable({ value = value }, exact_number) end
  if type(value) ~= "table" or value == json.null then return value end
  local copy = {}
  for key, item in pairs(value) do copy[key] = with_exact_numbers(item) end
  return next(copy) and copy or setmetatable(copy, { __jsontype = "object" })
end

-- An empty table is an empty object.
function json.encode(value) return dkjson.encode(with_exact_numbers(value)) end

function json.encode_lines(values)
  local lines = {}
  for i, value in ipairs(values) do lines[i] = json.encode(value) .. "\n" end
  return table.concat(lines)
end

return json
