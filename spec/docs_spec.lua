-- The manual's examples are tests. A block fenced `lua` is run, and a `jsonl` block next after it is its exact output.
-- One fenced `lua check` needs a socket, a broker or a file, so it is only checked.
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

local function test_example(block, following)
  if block.kind == "lua check" then
    local check = support.check(block.text)
    return assert.equal(0, check.status, check.stderr)
  end
  assert.equal("lua", block.kind)
  local run = support.run(block.text)
  local output = following and following.kind == "jsonl" and following.text
  assert.is_true(run.status == 0 or output and run.status == ROWS_REJECTED, run:describe())
  if output then assert.equal(output, run.stdout) end
end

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
        it("has a true example at line " .. block.line, function() test_example(block, blocks[i + 1]) end)
      end
    end

    it("links only to files that exist", function() assert.same({}, broken_links(page)) end)
  end)
end
