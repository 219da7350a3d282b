-- A sysbench script: one read and one write, each with a key in place of its `?`.

sysbench.cmdline.options = {
  read = {"The read", ""},
  write = {"The write", ""},
  writes_percent = {"Share of the statements that write", 0},
  keys = {"How many keys there are", 1},
  exponent = {"Of the keys' Zipf distribution; 0 makes it uniform", 0},
  prepared = {"Prepare the statements", true},
  reconnect = {"Connect anew for each statement", false},
  settings = {"Statements, separated by semicolons, that each connection starts with", ""},
}

local function prepare(sql)
  if not sysbench.opt.prepared then
    local before, after = sql:match("(.*)?(.*)")
    return function(id) connection:query(before .. id .. after) end
  end
  local statement = connection:prepare(sql)
  local key = statement:bind_create(sysbench.sql.type.INT)
  statement:bind_param(key)
  return function(id)
    key:set(id)
    statement:execute()
  end
end

-- sysbench 1.0 has no Zipf distribution of its own.
local function zipf(keys, exponent)
  if exponent == 0 then return function() return sysbench.rand.uniform(1, keys) end end
  local sums = {[0] = 0}
  for key = 1, keys do sums[key] = sums[key - 1] + key ^ -exponent end
  return function()
    local point, low, high = sysbench.rand.uniform_double() * sums[keys], 1, keys
    while low < high do
      local middle = math.floor((low + high) / 2)
      if sums[middle] < point then low = middle + 1 else high = middle end
    end
    return low
  end
end

local function connect()
  connection = driver:connect()
  for statement in sysbench.opt.settings:gmatch("[^;]+") do connection:query(statement) end
end

function thread_init()
  next_key = zipf(sysbench.opt.keys, sysbench.opt.exponent)
  driver = sysbench.sql.driver()
  connect()
  read = prepare(sysbench.opt.read)
  if sysbench.opt.writes_percent > 0 then write = prepare(sysbench.opt.write) end
end

function event()
  local run = sysbench.rand.uniform(1, 100) <= sysbench.opt.writes_percent and write or read
  run(next_key())
  if sysbench.opt.reconnect then
    connection:disconnect()
    connect()
  end
end
