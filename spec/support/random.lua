-- A seeded random source (SplitMix64) that shares no state with math.random. WEIR_SEED shifts every seed.
local Random = {}
Random.__index = Random

function Random.new(seed) return setmetatable({ state = seed + (tonumber(os.getenv("WEIR_SEED")) or 0) }, Random) end

-- Any 64-bit integer.
function Random:bits()
  self.state = self.state + 0x9e3779b97f4a7c15
  local mixed = (self.state ~ (self.state >> 30)) * 0xbf58476d1ce4e5b9
  mixed = (mixed ~ (mixed >> 27)) * 0x94d049bb133111eb
  return mixed ~ (mixed >> 31)
end

-- Both ends are included.
function Random:int(low, high) return low + (self:bits() >> 1) % (high - low + 1) end

-- From 0 to 1 unless told otherwise.
function Random:float(low, high)
  low, high = low or 0, high or 1
  return low + (self:bits() >> 11) * 2.0 ^ -53 * (high - low)
end

function Random:chance(probability) return self:float() < probability end

function Random:pick(list) return list[self:int(1, #list)] end

function Random:shuffle(list)
  for i = #list, 2, -1 do
    local j = self:int(1, i)
    list[i], list[j] = list[j], list[i]
  end
  return list
end

return Random
