-- A sysbench script: prepared point reads, and a share of single-row writes to the same table.

sysbench.cmdline.options = {
  keys = {"Rows in the table", 1},
  writes_percent = {"Share of the statements that write", 0},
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

function thread_init()
  connection = sysbench.sql.driver():connect()
  read = prepare("SELECT k, c FROM sbtest1 WHERE id = ?")
  write = prepare("UPDATE sbtest1 SET k = k + 1 WHERE id = ?")
end

function event()
  local run = sysbench.rand.uniform(1, 100) <= sysbench.opt.writes_percent and write or read
  run(sysbench.rand.zipfian(1, sysbench.opt.keys))
end
