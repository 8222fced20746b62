-- The manual's examples are tests, and its links must lead somewhere. docs/development.md lists the kinds of block.
local dir = require "pl.dir"
local file = require "pl.file"
local path = require "pl.path"
local support = require "spec.support"

local ROWS_REJECTED = 3

-- A page's fenced blocks, and its lines outside them.
local function read_page(page)
  local blocks, prose, open, number = {}, {}, nil, 0
  for line in io.lines(page) do
    number = number + 1
    local indent, kind = line:match "^(%s*)```(.*)"
    if kind and open then
      blocks[#blocks + 1], open = open, nil
    elseif kind then
      open = { kind = kind:gsub(" file=%S+", ""), file = kind:match " file=(%S+)", line = number, indent = #indent,
               text = "" }
    elseif open then
      open.text = open.text .. line:sub(open.indent + 1) .. "\n"
    else
      prose[#prose + 1] = line
    end
  end
  return blocks, prose
end

-- A new folder with the files that the page has shown before its block number `last`.
local function folder_before(blocks, last)
  local folder, names = support.folder(), {}
  for i = 1, last - 1 do
    local name = blocks[i].file
    if name then names[name] = folder:write(name, blocks[i].text) end
  end
  return folder, names
end

local function succeeds(process) assert.equal(0, process.status, process:describe()) end

local tests = {}

tests["lua"] = function(blocks, i)
  local output = blocks[i + 1] and blocks[i + 1].kind == "jsonl" and blocks[i + 1].text
  local run = support.run(blocks[i].text, { folder = folder_before(blocks, i) })
  if not (output and run.status == ROWS_REJECTED) then succeeds(run) end
  if output then assert.equal(output, run.stdout) end
end

tests["lua check"] = function(blocks, i) succeeds(support.check(blocks[i].text)) end

tests["lua check --state"] = function(blocks, i)
  succeeds(support.check(blocks[i].text, { args = { "--state", "state" } }))
end

-- It uses weir.load, and so the module.
tests["lua spec"] = function(blocks, i)
  local _, paths = folder_before(blocks, i)
  local text = blocks[i].text:gsub('"([^"]*)"', function(name) return paths[name] and ("%q"):format(paths[name]) end)
  assert(load(text, "=example", "t", setmetatable({ it = function(_, test) test() end, assert = assert },
    { __index = _G })))()
end

tests["console test"] = function(blocks, i)
  local script, output = { "set -e", 'weir() { "$0" "$@"; }' }, {}
  for line in blocks[i].text:gmatch "[^\n]*\n" do
    local command = line:match "^%$ (.*)\n"
    table.insert(command and script or output, command or line)
  end
  local shell = support.execute({ "bash", "-c", table.concat(script, "\n") .. "\nwait", support.binary },
    { folder = folder_before(blocks, i) })
  succeeds(shell)
  assert.equal(table.concat(output), shell.stdout)
end

-- The anchors that GitHub gives a page's headings.
local function anchors_of(page)
  local anchors = {}
  for _, line in ipairs(select(2, read_page(page))) do
    local title = line:match "^#+ (.*)"
    if title then anchors[title:lower():gsub("[^%w _-]", ""):gsub(" ", "-")] = true end
  end
  return anchors
end

local function broken_links(page, prose)
  local broken = {}
  for link in table.concat(prose, "\n"):gsub("`[^`\n]*`", ""):gmatch "%]%(([^):]+)%)" do
    local name, anchor = link:match "^([^#]*)#?(.*)$"
    local target = name == "" and page or path.join(path.dirname(page), name)
    if not path.exists(target) or anchor ~= "" and not anchors_of(target)[anchor] then broken[#broken + 1] = link end
  end
  return broken
end

local manual = dir.getfiles("docs", "*.md")
local pages = { "README.md", "CHANGELOG.md", "examples/README.md", "examples/nexmark/README.md", table.unpack(manual) }
table.sort(pages)

for _, page in ipairs(pages) do
  describe(page, function()
    local blocks, prose = read_page(page)
    for i, block in ipairs(blocks) do
      if tests[block.kind] or block.kind:find "^lua" then
        it("has a true example at line " .. block.line, function() tests[block.kind](blocks, i) end)
      end
    end

    it("links only to files and headings that exist", function() assert.same({}, broken_links(page, prose)) end)
  end)
end

describe("the README's table of pages", function()
  it("lists every page", function()
    local listed = file.read("README.md"):match "\n## Manual\n.*"
    for _, page in ipairs(manual) do assert.contains(listed, "(" .. page .. ")") end
  end)
end)

describe("the page on the architecture", function()
  local text = file.read "docs/architecture.md"

  it("lists the folders as runtime/layers does", function()
    local listed = {}
    for folder in text:gmatch "\n| `(%l+)/` |" do listed[#listed + 1] = folder .. "\n" end
    assert.equal(file.read("runtime/layers"):gsub("#[^\n]*\n", ""), table.concat(listed))
  end)

  it("names only source files that exist", function()
    for name, extension in text:gmatch "`([%w_/]+%.(%l+))`" do
      local root = ({ c = "runtime/", h = "runtime/", lua = "lua/weir/" })[extension]
      assert(not root or path.exists(root .. name), name)
    end
  end)
end)
