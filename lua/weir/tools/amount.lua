-- Figures as people read them.
local amount = {}

---Such as 950, 12.3k or 4.10M.
---@param number number
---@return string
function amount.count(number)
  if number < 999.5 then return (number < 9.95 and number % 1 ~= 0 and "%.1f" or "%.0f"):format(number) end
  for suffix in ("kMGTPE"):gmatch "." do
    number = number / 1000
    local format = number < 9.995 and "%.2f" or number < 99.95 and "%.1f" or "%.0f"
    if number < 999.5 then return format:format(number) .. suffix end
  end
  return "many"
end

---Such as 250ms, 1.5s, 12m or 3.0d.
---@param seconds number
---@return string
function amount.duration(seconds)
  for _, unit in ipairs { { 86400, "d" }, { 3600, "h" }, { 60, "m" }, { 1, "s" } } do
    local length = math.abs(seconds) / unit[1]
    if length >= 1 then return (length < 9.95 and "%.1f%s" or "%.0f%s"):format(seconds / unit[1], unit[2]) end
  end
  return ("%.0fms"):format(seconds * 1000)
end

---Such as "1 record" or "2 records".
---@param count integer
---@param noun string
---@return string
function amount.of(count, noun) return ("%d %s%s"):format(count, noun, count == 1 and "" or "s") end

---The least power of two that is at least `number` and `floor`.
---@param number number
---@param floor integer a power of two
---@return integer
function amount.power_of_two(number, floor)
  while floor < number do floor = floor * 2 end
  return floor
end

return amount
