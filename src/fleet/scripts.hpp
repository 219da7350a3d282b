// What runs inside Redis. Each script's keys share a hash slot.
#pragma once

#include <string_view>

namespace cistern::fleet::scripts {

// Appends a member's records, then its heartbeat, and gives what it has not seen.
//
// A heartbeat is a time, by Redis's clock, before which all that member's acknowledged writes are in the log. The
// member says which, since the call may have been long on its way.
//
// Gives {history, now} to a caller that has to join, and else {history, now, oldest heartbeat, tail, index of the
// caller's last record, records, count of members given up}.
inline constexpr std::string_view sync = R"(
local state, log, members = KEYS[1], KEYS[2], KEYS[3]
local member, heartbeat, known, applied, phase, fresh = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4]), ARGV[5], ARGV[6]
local grace, silence, length, batch = 750, 3000, 20000, 1000
-- A script that has begun to write may go on when Redis is full, and the log must.
redis.call('ZREM', members, '')
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local history, tail, born, server = unpack(redis.call('HMGET', state, 'history', 'tail', 'born', 'server'))
tail, born = tonumber(tail), tonumber(born)
local function append(field, value)
  tail = tail + 1
  redis.call('XADD', log, 'MAXLEN', '~', length, string.format('%d-1', tail), field, value)
end

local run = server
if phase ~= 'member' then
  local info = redis.pcall('INFO', 'server')
  run = type(info) == 'string' and string.match(info, 'run_id:(%x+)') or server
end
if not (history and tail and born) or run ~= server or redis.call('EXISTS', log, members) < 2
    or (history == known and (phase == 'broken' or applied > tail)) then
  history, tail = fresh, 0
  redis.call('DEL', log)
  redis.call('ZADD', members, 'inf', '-')
  append('start', '')
  redis.call('HSET', state, 'history', history, 'tail', tail, 'born', string.format('%d', now), 'server', run or '')
  return {history, now}
end
if history ~= known or (phase ~= 'joining' and not redis.call('ZSCORE', members, member)) then return {history, now} end

local before = tail
for place = 7, #ARGV do append('record', ARGV[place]) end
local own = tail
if phase == 'leaving' then redis.call('ZREM', members, member) else redis.call('ZADD', members, heartbeat, member) end
local oldest
while not oldest do
  local first = redis.call('ZRANGE', members, 0, 1, 'WITHSCORES')
  local place = first[1] == member and 3 or 1
  local last_heard = first[place] == '-' and now or tonumber(first[place + 1])
  if now - last_heard <= silence then
    oldest = last_heard
  else
    redis.call('ZREM', members, first[place])
    append('gone', first[place])
    redis.call('HINCRBY', state, 'departures', 1)
  end
end
-- Members of the last history need time to notice its end.
if math.abs(now - born) < grace then oldest = 0 end
if tail > before then redis.call('HSET', state, 'tail', string.format('%d', tail)) end
local records = tail > applied and redis.call('XRANGE', log, string.format('%d', applied + 1), '+', 'COUNT', batch) or {}
return {history, now, oldest, tail, own, records, tonumber(redis.call('HGET', state, 'departures')) or 0}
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
