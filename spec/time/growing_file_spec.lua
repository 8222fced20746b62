local support = require "spec.support"

describe("a file that grows between runs with --state", function()
  local texts = {
    ["log.csv"] = 't,w\r\n1,100\r\n2,"200"\r\n3,300\r\n',
    ["log.jsonl"] = '{"t":1,"w":100}\n{"t":2,"w":200}\n{"t":3,"w":300}\n',
  }
  for name, text in pairs(texts) do
    it("gives the results of whole lines, wherever a run found the end of " .. name, function()
      local script = ([[
        weir.source("s", { from = weir.file %q, fields = { t = "int", w = "int?" }, time = "t", lateness = 0 })
          :sink("out", { to = weir.file "out.jsonl" })]]):format(name)
      local folder, run = support.folder(), nil
      for length = #text % 3 + 3, #text, 3 do
        folder:write(name, text:sub(1, length))
        run = support.run(script, { folder = folder, args = { "--state", "state" } })
      end
      assert.rows({ { t = 1, w = 100 }, { t = 2, w = 200 }, { t = 3, w = 300 } }, folder:rows "out.jsonl")
      assert.same({}, run.rejected)
    end)
  end
end)
