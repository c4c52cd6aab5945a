-- The log that the nodes of a hub share. Every call returns the log's name, the
-- number of its last entry and the time, and then what the operation adds.
local state = KEYS[1]  -- a hash: the fields below, and the head of each channel under "/NAME"
local stream = KEYS[2] -- the entries
local quiet = KEYS[3]  -- the channels, by the time of their last message
local operation, new_name = ARGV[1], ARGV[2]
local max_channels, ttl, max_age, max_bytes = tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5]), tonumber(ARGV[6])
local first_message, per_message = 7, 4 -- channel, kind, from, data
local entry_overhead, unused_for = 128, 7 * 24 * 3600

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

-- A Redis that has restarted or been promoted may have lost entries, and would use
-- their numbers again. Its replication id shows that, and a new log begins.
local server = string.match(redis.call('INFO', 'replication'), 'master_replid:(%x+)')
local was, name, last, forgotten, bytes = unpack(redis.call('HMGET', state, 'server', 'log', 'last', 'forgotten', 'bytes'))
if was ~= server then
  redis.call('UNLINK', state, stream, quiet)
  name, last, forgotten, bytes = new_name, 0, 0, 0
  redis.call('HSET', state, 'server', server, 'log', name, 'last', 0, 'forgotten', 0, 'bytes', 0)
end
last, forgotten, bytes = tonumber(last), tonumber(forgotten), tonumber(bytes)

local function append(channel, position, kind, from, data)
  local size = entry_overhead + #channel + #from + #data
  last, bytes = last + 1, bytes + size
  redis.call('XADD', stream, '*', 'size', size, 'log', name, 'number', last,
    'channel', channel, 'position', position, 'kind', kind, 'from', from, 'data', data)
end

-- Forgets quiet channels until the new ones are within the limit, and tells whether they are.
local function make_room()
  local named, added, passed = {}, 0, 0
  for i = first_message, #ARGV, per_message do
    if not named[ARGV[i]] and redis.call('HEXISTS', state, '/' .. ARGV[i]) == 0 then
      added = added + 1
    end
    named[ARGV[i]] = true
  end
  while added > 0 and redis.call('ZCARD', quiet) + added > max_channels do
    local channel, latest = unpack(redis.call('ZRANGE', quiet, passed, passed, 'WITHSCORES'))
    if not channel or now - latest < ttl then
      return false
    elseif named[channel] then
      passed = passed + 1
    else
      redis.call('ZREM', quiet, channel)
      redis.call('HDEL', state, '/' .. channel)
      forgotten = forgotten + 1
      append(channel, name .. forgotten .. '-0', 'forget', '', '')
    end
  end
  return true
end

local result = {}
if operation == 'publish' and make_room() then -- gives the positions
  for i = first_message, #ARGV, per_message do
    local channel = ARGV[i]
    local head = redis.call('HGET', state, '/' .. channel) or name .. forgotten .. '-0'
    local epoch, offset = string.match(head, '(.*)%-(.*)')
    head = string.format('%s-%d', epoch, offset + 1)
    redis.call('HSET', state, '/' .. channel, head)
    redis.call('ZADD', quiet, now, channel)
    append(channel, head, ARGV[i + 1], ARGV[i + 2], ARGV[i + 3])
    result[#result + 1] = head
  end
elseif operation == 'heads' then -- gives the state
  result = redis.call('HGETALL', state)
end

-- Each call drops a bounded number of entries, and more than it adds.
for _ = 1, 1000 + #ARGV do
  local oldest = redis.call('XRANGE', stream, '-', '+', 'COUNT', 1)[1]
  if not oldest then
    bytes = 0
    break
  elseif bytes <= max_bytes and now - string.match(oldest[1], '%d+') < max_age then
    break
  end
  redis.call('XDEL', stream, oldest[1])
  bytes = bytes - oldest[2][2]
end

redis.call('HSET', state, 'last', last, 'forgotten', forgotten, 'bytes', bytes)
for _, key in ipairs(KEYS) do
  redis.call('EXPIRE', key, unused_for)
end
return { name, last, now, result }
