-- CSV as loggers, meters and weather services export it.
local helpers = require "spec.tools.helpers"
local support = require "spec.support"

local ROWS = 30

-- `row` is a format for the day, the hour and the row's number, as `{d}`, `{h}` and `{i}`. The rows are an hour apart.
local function export(head, row, foot)
  local lines = { head }
  for i = 0, ROWS - 1 do
    local hour = i % 24
    lines[#lines + 1] = row:gsub("{(%w+)}", { d = ("%02d"):format(1 + i // 24), h = ("%02d"):format(hour), i = i,
      h12 = ("%02d"):format((hour + 11) % 12 + 1), p = hour < 12 and "AM" or "PM" })
  end
  return table.concat(lines, "\r\n") .. "\r\n" .. (foot or "")
end

local function peek_and_run(content)
  local peek = helpers.expect(0, support.weir({ "peek", "a.csv" }, { files = { ["a.csv"] = content } }))
  return support.run(peek.stdout, { folder = peek.folder }), peek.stdout, peek.stderr
end

describe("weir peek on an export", function()
  -- The head, a row, the field that is the time, and values of the last row.
  for what, case in pairs {
    ["a logger's line, and rows of units and kinds"] = {
      '"TOA5","Field","CR1000","1111"\r\n"TIMESTAMP","RECORD","AirT","RH"\r\n'
        .. '"TS","RN","Deg C","%"\r\n"","","Avg","Smp"',
      '"2024-02-{d} {h}:00:00",{i},1.5,80', "TIMESTAMP", { RECORD = 29, AirT = 1.5 } },
    ["tabs, and dashes for units"] = { "ts\tv\tnote\r\n\t-\t", "2024-02-{d} {h}:00\t{i}\t", "ts", { v = 29 } },
    ["a title as wide as the table"] = {
      "Station,North,Logger\r\nDate,a,b", "2024-02-{d} {h}:00,1,2", "Date", { b = 2 } },
    ["a preamble of names and values"] = { "Name,Jo\r\nAccount,123\r\n\r\nTYPE,DATE,START TIME,END TIME,USAGE",
      "Electric,2024-02-{d},{h}:00,{h}:59,0.5", "time", { USAGE = 0.5, END_TIME = "05:59" } },
    ["a table about the station"] = { "Source,Id,Lat,Lon,Zone\r\nX,12,39.7,-105.1,-7\r\nYear,Month,Day,Hour,GHI",
      "2024,2,{d},{h},{i}", "time", { GHI = 29 } },
    ["decimal commas and a last `;`"] = {
      "Zeit;kW;kWh", "{d}.02.2024 {h}:00;{i},5;1.234;", "Zeit", { kW = 29.5, kWh = 1234 } },
    ["a year of two digits and AM or PM"] = {
      "Plot Title: 1\r\n#,Date Time,Temp", "{i},02/{d}/24 {h12}:00:00 {p},1.5", "Date_Time", { Temp = 1.5 } },
    ["a zone in its header"] = { '"Date Time, GMT+01:00",v', "2024-02-{d} {h}:00,1", "Date_Time_GMT_01_00", {}, "04" },
    ["a date and a time whose day passes midnight"] = {
      "Date,Time,v", "{d}/02/2024,{h}:00,1", "time", { Date = "02/02/2024" } },
    ["a time as digits"] = { "ID;MESS_DATUM;TT;eor", "  433;202402{d}{h};  5.1;eor", "MESS_DATUM", { ID = 433 } },
    ["a long meter number"] = {
      "EAN,Datum,v", "8716000000000000{h},2024-02-{d}T{h}:00:00Z,1", "Datum", { EAN = 871600000000000005 } },
    ["a header that comes again"] = {
      "ts,v\r\n2024-01-31 00:00,NAN\r\nts,v", "2024-02-{d} {h}:00,2.5", "ts", { v = 2.5 }, rows = ROWS + 1 },
    ["no header"] = {
      "2024-01-31 00:00,1.5\r\n2024-01-31 00:00,1.5", "2024-02-{d} {h}:00,2.5", "column_1", {}, rows = ROWS + 2 },
  } do
    it("reads one with " .. what, function()
      local run, script = peek_and_run(export(case[1], case[2]))
      assert.equal(0, run.status, script .. run.stderr)
      assert.equal(case.rows or ROWS, #run.rows)
      assert.contains(script, ('\n  time = "%s",'):format(case[3]))
      local last = run.rows[#run.rows]
      assert.equal(("2024-02-02T%s:00:00Z"):format(case[5] or "05"), last[case[3]])
      for name, value in pairs(case[4]) do assert.equal(value, last[name]) end
    end)
  end

  it("says that a footer will be rejected, and keeps the types", function()
    local run, script, report = peek_and_run(export("Date,kWh", "2024-02-{d} {h}:00,0.5", "Total,15\r\n"))
    assert.equal(ROWS, #run.rows)
    assert.contains(script, "taken for a footer")
    assert.contains(report, 'the script will not take all of it: line 32: `Date` is "Total"')
  end)

  it("takes no date for the time whose hour it cannot read", function()
    local _, script = peek_and_run(export("Date,Hour,Load", "2024-02-{d},{i},100"))
    assert.not_contains(script, "\n  time =")
    assert.contains(script, "Hour cannot be read as their time of day")
  end)

  it("changes no value where the sample leaves a doubt, and offers the choice", function()
    for content, expected in pairs {
      ['v,w\n"1,234",x\n'] = { { v = "1,234", w = "x" }, "decimals or thousands" },
      ["cc,v\nNA,1\nDE,NA\n"] = { { cc = "NA", v = "1" }, 'with missing = "NA"' },
      ["Date,Time\n01/02/2024,08:00\n"] = { { Date = "01/02/2024", Time = "08:00" }, 'parts = { "Date", "Time" }' },
      ["v\n1\n2\n#DIV/0!\n"] = { { v = "1" }, 'mostly numbers, but not "#DIV/0!"' },
      ["date\n45361.5\n"] = { { date = 45361.5 }, 'format = "days"' },
      ["day,v\n24-01-15,1\n"] = { { day = "24-01-15", v = 1 }, '"%y-%m-%d"' },
      ["id,v\n123456789012345678901,-999\n"] = { { id = "123456789012345678901", v = -999 }, "missing = -999" },
    } do
      local run, script = peek_and_run(content)
      assert.rows({ expected[1] }, { run.rows[1] })
      assert.contains(script, expected[2])
    end
  end)

  it("reads one column of numbers with decimal commas", function()
    assert.rows({ { temp = 1.5 }, { temp = 3.0 } }, peek_and_run("temp\n1,5\n3\n").rows)
  end)

  it("gives each meter its own clock where one follows another", function()
    local row = "2024-02-{d} {h}:00,%d,0.5"
    local run, script = peek_and_run(export("Datum,meter_id,v", row:format(1)) .. export("", row:format(2)))
    assert.contains(script, 'lateness = "0s",\n  clock_by = "meter_id",')
    assert.equal(2 * ROWS, #run.rows)
  end)
end)
