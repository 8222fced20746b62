-- Writes the first inputs of one fuzz target: lua5.4 seeds.lua NAME FOLDER. One that has none starts from nothing.
local name, folder = ...

local function short(text) return string.char(0xa0 + #text) .. text end
local function double(number) return "\xcb" .. (">d"):pack(number) end
local function map(...) return string.char(0x80 + select("#", ...) // 2) .. table.concat { ... } end
local function list(...) return string.char(0x90 + select("#", ...)) .. table.concat { ... } end

local function tick(i, s)
  return map(short "i", i, short "f", double(1.5), short "s", short(s), short "b", "\xc3", short "x", "\xd4\5\0",
    short "t", "\xd6\xff\x65\0\0\0", short "l", map(short "n", short "a longer string"))
end

-- More layouts than the cache will learn.
local function ever_new_keys()
  local records = {}
  for i = 1, 24 do records[i] = map(short("k" .. i), "\0", short "i", string.char(i), short "s", short "ab") end
  return table.concat(records) .. tick("\1", "a"):rep(2)
end

local LINE = '{"i":12,"f":-1.5e2,"s":"ab","b":true,"t":"2024-01-31T08:00:00Z","x":[10.25,null,"\\/\\ud7ff"],'
  .. '"l":{"n":"\u{e9}"}}\n'

local SAMPLES = {
  msgpack = {
    tick("\1", "ab") .. tick("\xcd\1\2", "abcdefgh") .. tick("\xd3\xff\0\0\0\0\0\0\1", ""),
    list(tick("\xcc\xff", "a"), tick("\xff", "b")),
    tick("\1", "ab"),
    ever_new_keys(),
    tick("\1", "ab"):rep(12) .. tick("\xcd\1\2", "abc"):rep(3) .. tick("\xc0", "a") .. tick("\2", "ab"):rep(3),
    map(short "i", "\xcc\xff", short "s", short "a", short "t", "\7"):rep(40),
    list(list("\1", double(2), short "a"), list("\2", "\xc0", "\xc4\1a")),
    map(short "i", "\1", short "l", list(map(short "n", short "a"), map(short "n", "\7"), map())):rep(2),
    "\x78\x9c\x6b\x5c\x98\xc9\x08\x00\x04\xbe\x01\x8d",
  },
  json = {
    LINE,
    LINE:rep(3),
    ('{"i": 7, "s": "ab", "x": [1.5, {"k": "v"}], "pad": "' .. ("y"):rep(50)
      .. '\\"", "b": true, "f": 0.1234567890123456}\r\n'):rep(3),
    '{"b":true,"l":{"a":{"n":"x"},"c":{"n":-9}},"t":"2023-10-29 02:30:00","i":1,"l":{"n":1},"s":"ab"}',
    '[\n  {\n    "i": 1,\n    "f": NaN\n  },\n  {\n    "i": 2,\n    "f": 0.25\n  }\n]\n',
    '{"i":1}\n{"l":[{"i":1},\n{"l":{"i":1},\n[{"i":1},',
    '[[1,2.5,"a\\n\\u00e9"],[2,null,"b"]]',
    '{"i":1,"l":[{"n":"a"},{"n":18446744073709551616},{}]}\n{"i":\n{"i":"3"}\n',
  },
  csv = {
    "i,f,s,b,t,n\n1,1.5,ab,true,2024-01-31 08:00,x\n2,,\"a,\"\"b\",0,1700000000000,\"two\nlines\"\n",
    "\u{feff}Report;;\r\n\r\nI; F ;S\r\n1;1,5;a\r\n2;1.234,5;5\" b\r\n",
    "i,s,b,f,x\n-,,,m/s,\n1,ab,true,NA,\"[1,2]\"\ni,s,b,f,x\n2,ab,true,3.5,7\nb,s,i\ntrue,1,3\n",
    "1\t2.5\ta\r2\t1,234\tb",
  },
  text = { "2024-01-31T08:00:00.123456789+01:00", "2024/10/27 2:30 am", "20240131T080000Z", "31/01/2024",
           "01/31/24 08:00:00.5 PM", "Wed 31 Jan 2024 08:00:00 -0500", "2024366 %f", "Jan 31, 2024 8:00 PM",
           "-1.5e-300", "18446744073709551615", "Infinity", "0.012345678901234567", "2024-01-31 23:59:59.250Z" },
}

-- What decoding.c reads from an input's first two bytes: the options, and the size of windows and batches.
local OPTIONS = { 0, 1, 2, 3, 4, 5, 8, 16, 17, 32, 33, 64, 65, 69, 129 }

local count = 0
local function write(bytes)
  count = count + 1
  local file <close> = assert(io.open(("%s/seed-%d"):format(folder, count), "wb"))
  file:write(bytes)
end

for _, sample in ipairs(SAMPLES[name] or {}) do
  if name == "text" then
    write(sample)
  else
    for _, bits in ipairs(OPTIONS) do
      write(string.char(bits, 29) .. (bits & 16 == 0 and sample or sample:gsub(".", "%0\0")))
    end
  end
end
