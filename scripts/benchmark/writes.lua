-- A sysbench script: prepared point reads, and a share of single-row writes to the same table.

sysbench.cmdline.options = {
  keys = {"Rows in the table", 1},
  writes_percent = {"Share of the statements that write", 0},
  exponent = {"Of the keys' Zipf distribution", 1},
}

local function prepare(sql)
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

function thread_init()
  next_key = zipf(sysbench.opt.keys, sysbench.opt.exponent)
  connection = sysbench.sql.driver():connect()
  read = prepare("SELECT k, c FROM sbtest1 WHERE id = ?")
  write = prepare("UPDATE sbtest1 SET k = k + 1 WHERE id = ?")
end

function event()
  local run = sysbench.rand.uniform(1, 100) <= sysbench.opt.writes_percent and write or read
  run(next_key())
end
