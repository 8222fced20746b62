local support = require "spec.support"

local SCRIPT = [[require "helper"; dofile "settings.lua"
  weir.table("sites", { from = weir.file "sites.csv", fields = { id = "int" } })
  weir.source("in", { from = weir.rows {}, fields = { x = "int" } }):sink "out"
  print(require("weir.fingerprint").of_script())]]

-- Each run is in a folder of its own.
local function fingerprint(changes)
  local files = { ["helper.lua"] = "return 1", ["settings.lua"] = "low = 1", ["sites.csv"] = "id\n1\n" }
  for name in pairs(files) do files[name] = changes[name] or files[name] end
  local run = support.run(SCRIPT .. (changes.script or ""), { files = files, args = { "--", changes.argument or "a" } })
  return assert(run.stdout:match "^-?%d+\n$", run.stderr)
end

describe("a script's fingerprint", function()
  it("is the same in another folder, and changes with all that decides its results", function()
    local original = fingerprint {}
    assert.equal(original, fingerprint {})
    for what, changed in pairs { script = " ", argument = "b", ["helper.lua"] = "return 2",
                                 ["settings.lua"] = "low = 2", ["sites.csv"] = "id\n2\n" } do
      assert.not_equal(original, fingerprint { [what] = changed }, what)
    end
  end)
end)
