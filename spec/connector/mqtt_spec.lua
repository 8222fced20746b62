local support = require "spec.support"
local peers = require "spec.connector.peers"
local lines, numbers = peers.lines, peers.numbers

local function connector(broker, options) return ("weir.mqtt { url = %q, %s }"):format(broker.url, options or "") end

local function reader(broker, options)
  return ([[weir.source("in", { from = %s, format = "json", fields = { n = "int" } }):sink("out", {})]])
    :format(connector(broker, options))
end

local function writer(broker, options, sink_options)
  return ([[
    weir.source("in", { from = weir.stdin(), format = "json", fields = { n = "int" } })
      :sink("out", { to = %s, format = "json", %s })]]):format(connector(broker, options), sink_options or "")
end

describe("an MQTT source", function()
  it("reads the topics that its wildcards match", function()
    local broker = peers.mosquitto():start()
    local weir = support.start(([[
      weir.source("in", { from = %s, format = "json", fields = { n = "int", topic = { "string", meta = "topic" } } })
        :sink("out", {})]]):format(connector(broker, 'topic = { "hall/+/heat", "yard/#" }, qos = 0')))
    broker:wait_subscribed()
    for n, topic in ipairs { "hall/1/light", "hall/1/heat", "yard/a/b" } do broker:publish(topic, lines(n, n)) end
    assert.rows({ { n = 2, topic = "hall/1/heat" }, { n = 3, topic = "yard/a/b" } }, weir:wait_rows(2))
    assert.equal(0, weir:stop().status)
  end)

  it("waits for a broker that comes up late, and misses nothing when that or weir restarts", function()
    local broker = peers.mosquitto()
    local script = reader(broker, 'topic = "t", client_id = "gateway"')
    local weir = support.start(script):wait_for("cannot reach " .. broker.url)
    broker:start():wait_subscribed()
    broker:stop()
    weir:wait_for("lost " .. broker.url)
    broker:start():publish("t", lines(1, 2000))
    assert.rows(numbers(1, 2000), weir:wait_rows(2000))
    weir:stop()
    broker:publish("t", lines(2001, 2002))
    assert.rows(numbers(2001, 2002), support.start(script):wait_rows(2))
  end)

  it("leaves with the broker what it has not taken when it stops", function()
    local broker = peers.mosquitto():start()
    local script = reader(broker, 'topic = "t", client_id = "gateway"')
    local first = support.start(script, { args = { "--count", 30 } })
    broker:wait_subscribed()
    broker:publish("t", lines(1, 500))
    local rows = first:wait().rows
    for _, row in ipairs(support.start(script):wait_for('{"n":500}\n').rows) do rows[#rows + 1] = row end
    assert.rows(numbers(1, 500), peers.without_repeats(rows))
  end)

  it("counts a message over the limit, and holds the broker back when it is full", function()
    local broker = peers.mosquitto():start()
    local weir = support.start('weir.limits { message = "1K" }\n' .. reader(broker))
    broker:wait_subscribed()
    weir:signal("stop")
    broker:publish("t", ("x"):rep(2000) .. "\n")
    broker:publish(("t"):rep(30000), lines(1, 20))
    assert.rows(numbers(1, 20), weir:signal("cont"):wait_rows(20))
    assert.same({ malformed = 1 }, weir:stop().rejected)
  end)
end)

describe("an MQTT sink", function()
  for qos = 0, 1 do
    it("delivers every row in order at QoS " .. qos, function()
      local broker = peers.mosquitto():start()
      local subscriber = broker:subscribe("t")
      local weir = support.run(writer(broker, 'topic = "t", hwm = 10, qos = ' .. qos), { stdin = lines(1, 2000) })
      assert.equal(0, weir.status)
      assert.rows(numbers(1, 2000), subscriber:wait_rows(2000))
    end)
  end

  it("rejects a row whose topic is illegal, and goes on", function()
    local broker = peers.mosquitto():start()
    local subscriber = broker:subscribe("#")
    local topic = 'topic = function(row) return ({ "a/#", "", "\\xff", "a" })[row.n] end'
    local weir = support.run(writer(broker, nil, topic), { stdin = lines(1, 4) })
    assert.same({ undelivered = 3 }, weir.rejected)
    assert.contains(weir.rejects[1].detail, "a topic must not hold + or #")
    assert.rows(numbers(4, 4), subscriber:wait_rows(1))
  end)

  it("with a spool loses no row while the broker is down, nor when weir restarts meanwhile", function()
    local broker = peers.mosquitto():start()
    local subscriber = broker:subscribe("t")
    local script = writer(broker, 'topic = "t", hwm = 50', 'spool = { dir = "queue", size = "4M" }')
    local first = support.start(script, { stdin = true }):write(lines(1, 1000))
    subscriber:wait_rows(100)
    broker:stop()
    assert.equal(0, first:write(lines(1001, 2000)):close_stdin():wait().status)
    local second = support.start(script, { stdin = true, folder = first.folder }):write(lines(2001, 3000))
    second:wait_for("cannot reach")
    broker:start()
    assert.rows(numbers(1, 3000), peers.without_repeats(subscriber:wait_for('{"n":3000}\n').rows))
  end)
end)

describe("an MQTT connection", function()
  it("takes its password from the environment or a private file, and never shows it", function()
    local broker = peers.mosquitto("password_file passwords")
    support.execute({ "mosquitto_passwd", "-c", "-b", "passwords", "ann", "open sesame" }, { folder = broker.folder })
    broker:start()
    local function run(password, umask)
      local folder = support.folder()
      support.execute({ "sh", "-c", ("umask %s; echo open sesame > word"):format(umask or "077") }, { folder = folder })
      local weir = support.run(writer(broker, 'topic = "t", username = "ann", password = ' .. password),
        { stdin = lines(1, 1), env = { WORD = "open sesame" }, folder = folder })
      assert.not_contains(weir.stderr, "sesame")
      return weir
    end
    assert.equal(0, run('{ env = "WORD" }').status)
    assert.equal(0, run('{ file = "word" }').status)
    assert.contains(run('{ file = "word" }', "022").stderr, "others have access to it")
    assert.contains(run('{ env = "NO_WORD" }').stderr, "the environment variable NO_WORD is not set")
    local refused = run '"shut sesame"'
    assert.equal(1, refused.status)
    assert.contains(refused.stderr, "Not authorized")
    local plan = support.check(writer(broker, 'topic = "t", username = "ann", password = "sesame"'),
      { args = { "--json" } })
    assert.contains(plan.stdout, "memory")
    assert.not_contains(plan.stdout, "sesame")
  end)

  it("over TLS verifies the broker's certificate and its name", function()
    local broker = peers.mosquitto("allow_anonymous true\ncertfile broker.pem\nkeyfile broker.key")
    support.execute({ "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
      "-subj", "/CN=broker", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "broker.key", "-out", "broker.pem" },
      { folder = broker.folder })
    broker:start()
    local trusting = ("ca_file = %q"):format(broker.folder:path("broker.pem"))
    local function run(host, options)
      broker.url = ("mqtts://%s:%d"):format(host, broker.port)
      return support.run(writer(broker, 'topic = "t", ' .. options), { stdin = lines(1, 1) })
    end
    assert.equal(0, run("127.0.0.1", trusting).status)
    assert.contains(run("127.0.0.1", "").stderr, "certificate verify failed")
    assert.contains(run("localhost", trusting).stderr, "host name verification failed")
    assert.equal(1, select(2, broker.process.stderr:gsub("Received PUBLISH", "")))
  end)

  it("shows mistakes before it opens", function()
    for options, message in pairs {
      ['url = "host"'] = 'must be a URL such as "mqtt://host"',
      ['url = "mqtt://ann:word@host"'] = "must not hold credentials; use `username` and `password`",
      ['url = "mqtt://host", topic = "a/#/b"'] = "+ is a whole level, and # the whole last one",
      ['url = "mqtt://host", topic = "a+"'] = "+ is a whole level",
      ['url = "mqtt://host", topic = "a/+"'] = "a sink to weir.mqtt needs one `topic` without wildcards",
      ['url = "mqtt://host", qos = 2'] = "must be from 0 to 1",
      ['url = "mqtt://host", ca_file = "ca.pem"'] = "certificates need an mqtts:// `url`",
    } do
      assert.contains(support.mistake(peers.copy("weir.rows {}", ("weir.mqtt { %s }"):format(options))), message)
    end
  end)
end)
