local helpers = require "spec.codec.helpers"
local live = require "spec.engine.live"
local support = require "spec.support"

local function split(text)
  local levels = {}
  for level in (text .. "/"):gmatch "(.-)/" do levels[#levels + 1] = level end
  return levels
end

-- MQTT's rules, level by level. Gives what `{x}` matched, or true.
local function matches(pattern, topic)
  local wanted, levels, x = split(pattern), split(topic), true
  if topic:find "^%$" and not pattern:find "^%$" then return nil end
  for i, level in ipairs(wanted) do
    if level == "#" then return x end
    if not levels[i] or (level ~= "+" and level ~= "{x}" and level ~= levels[i]) then return nil end
    x = level == "{x}" and levels[i] or x
  end
  return #wanted == #levels and x or nil
end

describe("a `topic` pattern", function()
  it("matches as MQTT does, and gives its fields", function()
    local patterns = { "#", "a/#", "+", "+/#", "{x}/b", "a/{x}", "a/+/{x}/#", "/{x}", "$s/{x}", "{x}/",
      "a long level/{x}/b" }
    local random, words, topics = support.random(16), { "a", "b", "ab", "", "$s", "a long level" }, {}
    for n = 1, 300 do
      local levels = {}
      for i = 1, random:int(1, 4) do levels[i] = words[random:int(1, #words)] end
      topics[n] = table.concat(levels, "/")
    end
    local sender, expected = live.sender(), {}
    local script = { "local feed = " .. sender.from }
    for i, pattern in ipairs(patterns) do
      script[i + 1] = ("weir.source('s%d', { from = feed, topic = %q, fields = { n = 'int', x = 'string?' } })"
        .. ":derive('source', 'int', function() return %d end):sink 's%d'"):format(i, pattern, i, i)
    end
    local run = support.start(table.concat(script, "\n"), { args = { "--count", #topics } })
    for n, topic in ipairs(topics) do
      sender:send(topic, { n = n })
      for i, pattern in ipairs(patterns) do
        local x = matches(pattern, topic)
        expected[#expected + 1] = x and { n = n, source = i, x = x ~= true and x or nil }
      end
    end
    assert.rows(expected, run:wait().rows)
  end)

  it("gives a typed field, from whichever pattern fits, and names what no source takes", function()
    local messages = '[[b"a/7/x", b"1.5"], [b"b/y/8", b"2"], [b"a/z/x", b"3"], [b"c", b"4"], [b"d/9", b"5"]]'
    local run = helpers.receive(messages, 5, [[
      topic = { "a/{id}/{kind}", "b/{kind}/{id}", "d/{id}" },
      fields = { id = "int", kind = "string?", v = { "float", meta = "payload" } }]])
    assert.rows({ { id = 7, kind = "x", v = 1.5 }, { id = 8, kind = "y", v = 2.0 }, { id = 9, v = 5.0 } }, run.rows)
    assert.same({ type = 1 }, run.rejected)
    assert.contains(run.stderr, 's: no source takes a message on "c", as it fits no `topic`: 4')
  end)

  it("takes its fields from the record where a file stands in", function()
    assert.rows({ { id = "d1", v = 1 } },
      support.rows([[weir.source("s", { from = weir.mqtt { url = "mqtt://127.0.0.1:1" },
      topic = "t/{id}", fields = { id = "string", v = "int" } }):sink "out"]],
      { files = { ["in.jsonl"] = '{"id":"d1","v":1}' }, args = { "--in", "s=in.jsonl" } }))
  end)

  for topic, message in pairs {
    ['"a/#/b"'] = "`#` the whole last one",
    ['"a/sensor-{x}"'] = "must be a whole level",
    ['"a/{y}"'] = "`{y}` in `topic` needs the field `y`",
    ['"{x}/{x}"'] = "has `{x}` twice",
    ['{ "a/{x}", "b/+" }'] = "not every `topic` has `{x}`",
  } do
    it("cannot be " .. topic, function()
      assert.contains(support.mistake(([[weir.source("s", { from = weir.zmq.sub { connect = "tcp://127.0.0.1:1" },
        topic = %s, fields = { x = "string" } }):sink "out"]]):format(topic)), message)
    end)
  end
end)

describe("sources that share an input", function()
  local KINDS = [[local feed, calls = %s, 0
    local function parse(payload)
      calls = calls + 1
      local record = weir.json.decode(payload)
      record.calls = calls
      return record
    end
    weir.source("a", { from = feed, format = parse, where = { kind = "a" }, fields = { x = "int",
      calls = "int" } }):sink "a"
    weir.source("b", { from = feed, format = parse, where = { kind = "b" }, unnest = "l",
                       fields = { l = "int", calls = "int" } }):sink "b"]]
  local LINES = { '{"kind":"b","l":[1,2]}', '{"kind":"a","x":3}', '{"kind":"c"}', "oops", '{"kind":"b","l":[4]}' }

  local function expect(run)
    assert.rows({ { l = 1, calls = 1 }, { l = 2, calls = 1 }, { x = 3, calls = 2 }, { l = 4, calls = 5 } }, run.rows)
    assert.same({ 1, 1 }, { run.stats.sources.a.unclaimed, #run.rejects })
  end

  it("have each message parsed once", function()
    local sender = live.sender()
    local run = support.start(KINDS:format(sender.from), { args = { "--count", #LINES } })
    for _, line in ipairs(LINES) do sender:send(line) end
    expect(run:wait())
  end)

  it("read a file, or standard input, once", function()
    local text = table.concat(LINES, "\n")
    expect(support.run(KINDS:format 'weir.file "in.log"', { files = { ["in.log"] = text } }))
    expect(support.run(KINDS:format "weir.stdin()", { stdin = text }))
  end)

  for _, lateness in ipairs { "0", "3" } do
    it("keep the order of messages at equal times through unions, with a lateness of " .. lateness, function()
      local random, records, time = support.random(18), {}, 0
      for n = 1, 600 do
        time = time + (random:chance(0.2) and 1 or 0)
        records[n] = { n = n, t = time - random:int(0, tonumber(lateness)), kind = random:int(1, 3) }
      end
      local script = [[local feed, all = %s, nil
        for kind = 1, 3 do
          local one = weir.source("s" .. kind, { from = feed, where = { kind = kind }, time = "t", lateness = %s, %s
            fields = { t = "int", n = "int", kind = "int" } }):derive("m", "int",
              function(r) return r.n end):select { "t", "m" }
          all = all and one:union(all) or one
        end
        all:sink("out", { to = weir.file "out.jsonl" })]]
      local folder, sender = support.folder(), live.sender()
      folder:write("in.jsonl", records)
      for _, count in ipairs { 77, 5000 } do
        support.rows(script:format('weir.file "in.jsonl"', lateness, ""),
          { folder = folder, args = { "--state", "state", "--count", count } })
      end
      local run = support.start(script:format(sender.from, lateness, "idle = false,"), { args = { "--count",
        #records } })
      sender:send_each(records)
      table.sort(records, function(a, b) return a.t < b.t or a.t == b.t and a.n < b.n end)
      assert.same(helpers.column(records, "n"), helpers.column(run:wait().folder:rows "out.jsonl", "m"))
      assert.same(helpers.column(records, "n"), helpers.column(folder:rows "out.jsonl", "m"))
    end)
  end

  it("need one format where the input cannot be read twice", function()
    assert.contains(support.mistake [[weir.source("a", { from = weir.stdin(), fields = { x = "int" } }):sink "a"
      weir.source("b", { from = weir.stdin(), format = "csv", fields = { x = "int" } }):sink "b"]],
        "need the same format")
  end)

  for _, extension in ipairs { "jsonl", "csv" } do
    it("each get their rows of a ." .. extension .. " file once, through restarts", function()
      local folder, random, lines, expected = support.folder(), support.random(17), { "kind,x,y" }, { a = {}, b = {} }
      for n = 1, 1000 do
        local kind = random:int(1, 5) == 1 and "a" or "b"
        lines[#lines + (n == 1 and extension == "jsonl" and 0 or 1)] =
          (extension == "csv" and "%s,%d,%d" or '{"kind":"%s","x":%d,"y":%d}'):format(kind, n, -n)
        table.insert(expected[kind], n)
        if kind == "b" then table.insert(expected.b, -n) end
      end
      folder:write("in." .. extension, table.concat(lines, "\n") .. "\n")
      for _, count in ipairs { 1, 2, 301, 5000 } do
        support.rows(([[local file = weir.file "in.%s"
          weir.source("a", { from = file, where = { kind = "a" }, fields = { v = { "int", path = "x" } } })
            :sink("a", { to = weir.file "a.jsonl" })
          weir.source("b", { from = file, where = { kind = "b" }, unpivot = { name = "k", value = "v" },
                             fields = { k = "string", v = "int" } }):sink("b", { to = weir.file "b.jsonl" })]])
          :format(extension), { folder = folder, args = { "--state", "state", "--count", count } })
      end
      assert.same(expected, { a = helpers.column(folder:rows "a.jsonl", "v"),
        b = helpers.column(folder:rows "b.jsonl", "v") })
    end)
  end
end)
