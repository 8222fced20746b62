-- The manual's examples are tests. A block fenced `lua` is run, and a `jsonl` block next after it is its exact output.
-- One fenced `lua check` needs a socket, a broker or a file, so it is only checked. `lua spec` is a busted test.
local dir = require "pl.dir"
local path = require "pl.path"
local support = require "spec.support"

local ROWS_REJECTED = 3

local function fenced_blocks(page)
  local blocks, open, number = {}, nil, 0
  for line in io.lines(page) do
    number = number + 1
    local indent, kind = line:match "^(%s*)```(.*)"
    if kind and open then
      blocks[#blocks + 1], open = open, nil
    elseif kind then
      open = { kind = kind, line = number, indent = #indent, text = "" }
    elseif open then
      open.text = open.text .. line:sub(open.indent + 1) .. "\n"
    end
  end
  return blocks
end

local function succeeds(process) assert.equal(0, process.status, process:describe()) end

local tests = {
  ["lua"] = function(text, output)
    local run = support.run(text)
    if not (output and run.status == ROWS_REJECTED) then succeeds(run) end
    if output then assert.equal(output, run.stdout) end
  end,
  ["lua check"] = function(text) succeeds(support.check(text)) end,
  -- It uses weir.load, and so the module.
  ["lua spec"] = function(text)
    assert(load(text, "=example", "t", setmetatable({ it = function(_, test) test() end, assert = assert },
      { __index = _G })))()
  end,
}

local function broken_links(page)
  local broken = {}
  for line in io.lines(page) do
    for target in line:gsub("`.-`", ""):gmatch "%]%(([%w./_-]+)[#)]" do
      if not path.exists(path.join(path.dirname(page), target)) then broken[#broken + 1] = target end
    end
  end
  return broken
end

local pages = { "README.md", "CHANGELOG.md", "examples/README.md", table.unpack(dir.getfiles("docs", "*.md")) }
table.sort(pages)

for _, page in ipairs(pages) do
  describe(page, function()
    local blocks = fenced_blocks(page)
    for i, block in ipairs(blocks) do
      if block.kind:find "^lua" then
        local output = blocks[i + 1] and blocks[i + 1].kind == "jsonl" and blocks[i + 1].text
        it("has a true example at line " .. block.line, function() tests[block.kind](block.text, output) end)
      end
    end

    it("links only to files that exist", function() assert.same({}, broken_links(page)) end)
  end)
end
