-- Conditions, as ordered binary decision diagrams: `choose(test, yes, no)` terms, with the newest test on top.
-- Equivalent conditions are the same table, so a path that cannot be taken is known by `== logic.NEVER`.
local term = require "weir.lift.term"

local logic = {}

---@alias weir.Condition weir.Term

logic.ALWAYS = { id = 0, op = "constant", value = true }
logic.NEVER = { id = -1, op = "constant", value = false }
local ALWAYS, NEVER = logic.ALWAYS, logic.NEVER

---@param test weir.Term a comparison, or a boolean that is read
---@return weir.Condition
function logic.holds(test) return term.of("choose", test, ALWAYS, NEVER) end

---@param top weir.Term
---@param condition weir.Condition
---@return weir.Term
local function newer_test(top, condition)
  local test = condition[1]
  return test and test.id > top.id and test or top
end

---What is left of a condition once the outcome of `test` is known.
---@param condition weir.Condition
---@param test weir.Term
---@param branch 2|3
---@return weir.Condition
local function given(condition, test, branch) return condition[1] == test and condition[branch] or condition end

---`yes` where the condition holds, else `no`.
---@param condition weir.Condition
---@param yes weir.Condition
---@param no weir.Condition
---@return weir.Condition
function logic.choose(condition, yes, no)
  if condition == ALWAYS or yes == no then return yes end
  if condition == NEVER then return no end
  if yes == ALWAYS and no == NEVER then return condition end
  local question = term.of("question", condition, yes, no) --[[@as table]]
  if not question.answer then
    local test = newer_test(newer_test(condition[1], yes), no)
    local high = logic.choose(given(condition, test, 2), given(yes, test, 2), given(no, test, 2))
    local low = logic.choose(given(condition, test, 3), given(yes, test, 3), given(no, test, 3))
    question.answer = high == low and high or term.of("choose", test, high, low)
  end
  return question.answer
end

---@param a weir.Condition
---@param b weir.Condition
---@return weir.Condition
function logic.both(a, b) return logic.choose(a, b, NEVER) end

---@param a weir.Condition
---@param b weir.Condition
---@return weir.Condition
function logic.either(a, b) return logic.choose(a, ALWAYS, b) end

---@param condition weir.Condition
---@return weir.Condition
function logic.opposite(condition) return logic.choose(condition, NEVER, ALWAYS) end

return logic
