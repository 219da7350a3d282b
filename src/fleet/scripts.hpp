// What runs inside Redis. Each script's keys share a hash slot.
#pragma once

#include <string_view>

namespace cistern::fleet::scripts {

// Appends a member's records, then its lease and its heartbeat, and gives what it has not seen.
//
// A heartbeat is a time, by Redis's clock, before which all that member's acknowledged writes are in the log. The
// member says which, since the call may have been long on its way. `writers` has the heartbeats of those with a lease.
// `leases` has a field for every member, except those of release 0.1, which write without one.
//
// Gives {history, now} to a caller that has to join, and else the fields of `SyncReply` in log.cpp.
inline constexpr std::string_view sync = R"(
local state, log, members, writers, leases = unpack(KEYS)
local member, heartbeat, known, applied, phase, fresh, records, lease, patience, heard, dead, dead_since = unpack(ARGV)
heartbeat, applied = tonumber(heartbeat), tonumber(applied)
local grace, overdue, promise, silence, length, batch = 1250, 500, 1000, 3000, 20000, 1000
local function whole(number) return string.format('%d', number) end
-- A script that has begun to write may go on when Redis is full, and the log must.
redis.call('ZREM', members, '')
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local history, tail, born, server, departures =
  unpack(redis.call('HMGET', state, 'history', 'tail', 'born', 'server', 'departures'))
tail, born, departures = tonumber(tail), tonumber(born), tonumber(departures) or 0
local function append(...)
  tail = tail + 1
  redis.call('XADD', log, 'MAXLEN', '~', length, whole(tail) .. '-1', ...)
end
local function remove(name)
  redis.call('ZREM', members, name)
  redis.call('ZREM', writers, name)
  redis.call('HDEL', leases, name)
end
-- The name and the heartbeat of the first other member in such a list.
local function first_other(list)
  local place = list[1] == member and 3 or 1
  return list[place], list[place] == '-' and now or tonumber(list[place + 1])
end

local run = server
if phase ~= 'member' then
  local info = redis.pcall('INFO', 'server')
  run = type(info) == 'string' and string.match(info, 'run_id:(%x+)') or server
end
if not (history and tail and born) or run ~= server or redis.call('EXISTS', log, members, writers, leases) < 4
    or (history == known and (phase == 'broken' or applied > tail)) then
  history, tail = fresh, 0
  redis.call('DEL', log)
  -- These keep the keys from vanishing, so that a missing one shows an eviction.
  redis.call('ZADD', members, 'inf', '-')
  redis.call('ZADD', writers, 'inf', '-')
  redis.call('HSET', leases, '-', '')
  append('start', '')
  redis.call('HSET', state, 'history', history, 'tail', tail, 'born', whole(now), 'server', run or '')
  return {history, now}
end
if history ~= known or (phase ~= 'joining' and not redis.call('ZSCORE', members, member)) then return {history, now} end

local before, place = tail, 1
while place <= #records do
  local colon = string.find(records, ':', place, true)
  place = colon + 1 + tonumber(string.sub(records, place, colon - 1))
  append('record', string.sub(records, colon + 1, place - 1))
end
local own = tail
if phase == 'leaving' then
  remove(member)
else
  redis.call('ZADD', members, whole(heartbeat), member)
  if lease ~= 'same' and lease ~= 'none' then redis.call('HSET', leases, member, lease) end
  if lease == '' then
    redis.call('ZREM', writers, member)
  elseif lease ~= 'none' then
    -- Before its first lease it has written nothing.
    local last = tonumber(redis.call('ZSCORE', writers, member))
    redis.call('ZADD', writers, whole(last and math.max(last, heartbeat) or now), member)
  end
end

-- One that was found dead only after its promise had run out may have written anything, and is given up below.
if now - dead_since < promise and tonumber(redis.call('ZSCORE', members, dead)) == tonumber(dead_since) then
  local its_lease = redis.call('HGET', leases, dead)
  if its_lease then
    remove(dead)
    append('died', dead, 'lease', its_lease)
  end
end
local name, oldest = first_other(redis.call('ZRANGE', members, 0, 1, 'WITHSCORES'))
while now - oldest > silence do
  remove(name)
  append('gone', name)
  departures = redis.call('HINCRBY', state, 'departures', 1)
  name, oldest = first_other(redis.call('ZRANGE', members, 0, 1, 'WITHSCORES'))
end
if tail > before then redis.call('HSET', state, 'tail', whole(tail)) end
local news = tail > applied and redis.call('XRANGE', log, whole(applied + 1), '+', 'COUNT', batch) or {}
-- Release 0.1 gives members up too, but leaves their leases behind and does not count them.
local may_have_leftovers = applied == 0
for _, record in ipairs(news) do may_have_leftovers = may_have_leftovers or record[2][1] == 'gone' end
for _, each in ipairs(may_have_leftovers and redis.call('HKEYS', leases) or {}) do
  if not redis.call('ZSCORE', members, each) then
    remove(each)
    departures = redis.call('HINCRBY', state, 'departures', 1)
  end
end
local all_lease = redis.call('ZCARD', members) == redis.call('HLEN', leases)
local silent = now - oldest > overdue
  and redis.call('ZRANGEBYSCORE', members, '-inf', whole(now - overdue), 'WITHSCORES', 'LIMIT', 0, 16) or {}

local late, logged = {}, now
if redis.call('ZCARD', writers) > 1 then
  local limit = whole(math.max(now - patience, tonumber(heard)))
  for _, each in ipairs(redis.call('ZRANGEBYSCORE', writers, '-inf', '(' .. limit)) do
    if each ~= member then late[#late + 1] = redis.call('HGET', leases, each) or '?' end
  end
  name, logged = first_other(redis.call('ZRANGEBYSCORE', writers, limit, '+inf', 'WITHSCORES', 'LIMIT', 0, 2))
end
-- Members of the last history need time to notice its end.
if math.abs(now - born) < grace then oldest = 0 end
return {history, now, oldest, tail, own, news, departures, all_lease and 1 or 0, silent, late, math.min(logged, now)}
)";

// Gives the entry unless it starts as the one that the caller has refused, or else tries the lock once.
inline constexpr std::string_view claim = R"(
local entry, lock, token, ttl, refused = KEYS[1], KEYS[2], ARGV[1], ARGV[2], ARGV[3]
local value = redis.pcall('GET', entry)
if type(value) == 'string' and value ~= '' and (refused == '' or string.sub(value, 1, #refused) ~= refused) then
  return {'entry', value}
end
if redis.call('SET', lock, token, 'NX', 'PX', ttl) then return {'lock'} end
return {'busy', redis.call('PTTL', lock)}
)";

inline constexpr std::string_view extend = R"(
return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('PEXPIRE', KEYS[1], ARGV[2]) or 0
)";

// Stores the value, if there is one, and tells those who wait. A holder that lost its lock does neither.
inline constexpr std::string_view settle = R"(
local entry, lock, token, outcome, value, ttl = KEYS[1], KEYS[2], ARGV[1], ARGV[2], ARGV[3], ARGV[4]
if redis.call('GET', lock) ~= token then return 0 end
if value ~= '' and redis.pcall('SET', entry, value, 'PX', ttl).err then outcome = 'UNSHARED' end
redis.call('DEL', lock)
return redis.call('PUBLISH', lock, outcome)
)";

inline constexpr std::string_view hold_duty = R"(
if (redis.call('GET', KEYS[1]) or ARGV[1]) ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[1], 'PX', 3000)
return 1
)";

inline constexpr std::string_view release_duty = R"(
return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('DEL', KEYS[1]) or 0
)";

// Replaces the shared rules if the caller gives some and knew the last. Gives {version}, and the rules if they are
// news.
inline constexpr std::string_view exchange_rules = R"(
local version = redis.call('HGET', KEYS[1], 'version') or ''
if ARGV[2] and (version == ARGV[1] or version == '') then
  redis.call('HSET', KEYS[1], 'version', ARGV[2], 'base', ARGV[3], 'edited', ARGV[4])
  return {ARGV[2]}
end
if version == ARGV[1] or version == '' then return {version} end
return redis.call('HMGET', KEYS[1], 'version', 'base', 'edited')
)";

}  // namespace cistern::fleet::scripts
