local live = require "spec.engine.live"
local support = require "spec.support"

if support.is_sanitized then return end

local MIB = 1 << 20

local function needing(mebibytes)
  return ([[weir.source("s", { from = weir.stdin(), format = "json", fields = { n = "int" } })
    :sort { by = "n", max_rows = %d }:sink "out"]]):format(mebibytes * MIB // 40)
end

local function options(files)
  local folder = support.folder()
  local built = support.execute({ "cc", "-shared", "-fPIC", "-D_GNU_SOURCE", support.root .. "/spec/engine/cgroup.c",
                                  "-o", "cgroup.so" }, { folder = folder })
  assert.equal(0, built.status, built.stderr)
  return { folder = folder, files = files, env = { LD_PRELOAD = folder:path "cgroup.so" }, stdin = "" }
end

-- Each has 60 MiB left. The page cache in a group does not count, as the kernel would drop it.
local GROUPS = {
  ["version 2, on a group above"] = {
    ["proc/self/cgroup"] = "0::/system.slice/weir.service\n",
    ["sys/fs/cgroup/system.slice/weir.service/memory.max"] = "max\n",
    ["sys/fs/cgroup/system.slice/memory.max"] = 100 * MIB .. "\n",
    ["sys/fs/cgroup/system.slice/memory.stat"] = ("anon %d\nfile %d\nshmem %d\n"):format(30 * MIB, 50 * MIB, 10 * MIB),
  },
  ["version 1, in a container"] = {
    ["proc/self/cgroup"] = "5:cpu:/elsewhere\n4:memory:/docker/1234\n",
    ["sys/fs/cgroup/memory/memory.limit_in_bytes"] = 61 * MIB .. "\n",
    ["sys/fs/cgroup/memory/memory.stat"] = ("cache %d\ntotal_rss %d\n"):format(50 * MIB, MIB),
  },
}

describe("a control group's limit", function()
  for name, files in pairs(GROUPS) do
    it("is kept to at the start: " .. name, function()
      local given = options(files)
      assert.equal(0, support.run(needing(40), given).status)
      assert.contains(support.run(needing(70), given).stderr, "but 60.0 MiB is available under its cgroup's limit")
    end)
  end

  it("is kept to at a reload, which counts the memory that the old script gives back", function()
    local given = options(GROUPS["version 1, in a container"])
    given.stdin = true
    local run = support.start(needing(40) .. ';print "ready"; io.flush()', given):wait_for "ready"
    live.reload(run, needing(120))
    assert.contains(run.stderr, "the reload failed, and the old script keeps running: the pipeline needs")
    live.reload(run, needing(90))
    assert.contains(run.stderr, "reloaded")
  end)
end)
