local support = require "spec.support"

describe("the test harness", function()
  it("keeps every digit and the kind of a number through JSON", function()
    local rows = { { big = math.maxinteger, whole = 3.0, sum = 0.1 + 0.2, int = 3 }, { n = 2 } }
    assert.rows(rows, support.execute({ "cat" }, { stdin = rows }).rows, { tolerance = 0 })
  end)

  it("tells rows apart by kind of number, value, field, order and count", function()
    assert.rows({ { a = 1.0 } }, { { a = 1.0 + 1e-12 } })
    assert.rows({ { a = 1 }, { a = 2 } }, { { a = 2 }, { a = 1 } }, { any_order = true })
    assert.not_rows({ { a = 1 }, { a = 2 } }, { { a = 2 }, { a = 1 } })
    assert.not_rows({ { a = 1 }, { a = 1 } }, { { a = 1 }, { a = 2 } }, { any_order = true })
    for _, actual in ipairs { { { a = 1 } }, { { a = 1.001 } }, { { a = 1.0, b = 1 } }, {}, { { a = 1.0 }, {} } } do
      assert.not_rows({ { a = 1.0 } }, actual)
    end
  end)

  it("talks to a program in the background and stops it", function()
    local cat = support.spawn({ "cat" }, { stdin = true })
    assert.rows({ { a = 1 } }, cat:write({ { a = 1 } }):wait_rows(1))
    assert.is_true(cat:rss() > 0)
    assert.equal(128 + 15, cat:stop().status)
  end)

  it("does not wait for words from a program that has ended", function()
    assert.error_matches(function() support.python("print('no')"):wait_for("yes") end, "it ended while waiting")
  end)

  it("fails on a sanitizer's report", function()
    assert.error_matches(function()
      support.execute { "sh", "-c", "echo '==1==ERROR: AddressSanitizer: heap-use-after-free' >&2" }
    end, "a sanitizer reported")
  end)

  it("fails on a crash", function()
    assert.error_matches(function() support.execute { "sh", "-c", "ulimit -c 0; kill -SEGV $$" } end, "a crash of")
  end)

  it("hands out different ports, and keeps them from other spec files", function()
    local port = support.port()
    assert.not_equal(port, support.port())
    local rival = require("luv").new_udp()
    assert.is_nil((rival:bind("127.0.0.2", port)))
    rival:close()
  end)
end)
