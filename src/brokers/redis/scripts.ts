// A group's position is its last-delivered-id, which moves only once a batch is handled. So no entry is ever pending,
// and an owner that was replaced cannot take entries away from its successor, as it could with XREADGROUP.

const HELPERS = `
local function named(list)
  local fields = {}
  for i = 1, #list, 2 do fields[list[i]] = list[i + 1] end
  return fields
end
local function streamInfo(stream)
  if redis.call('EXISTS', stream) == 0 then return { length = 0, ['entries-added'] = 0 } end
  return named(redis.call('XINFO', 'STREAM', stream))
end
local function groupsOf(stream)
  local groups = {}
  if redis.call('EXISTS', stream) == 0 then return groups end
  for _, list in ipairs(redis.call('XINFO', 'GROUPS', stream)) do
    local group = named(list)
    groups[group.name] = group
  end
  return groups
end
local function now()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end`

/** Consumers must go on when Redis is full: reading and trimming is what makes room. */
const consuming = (body: string): string => `#!lua flags=allow-oom${HELPERS}${body}`

/** Whether a receipt is still its holder's, and has all the writes that the holder knows of. */
const IS_INTACT = `
local function isIntact(receipt, holder, writes)
  local stored = redis.call('HMGET', receipt, 'holder', 'writes')
  return stored[1] == holder and tonumber(stored[2]) >= tonumber(writes)
end`

export const SCRIPTS = {
  /** Hands a receipt to a new holder, and gives its time. KEYS: receipt. ARGV: holder. */
  openReceipt: `#!lua flags=allow-oom
redis.call('HSET', KEYS[1], 'holder', ARGV[1], 'writes', 0)
return redis.call('HGET', KEYS[1], 'before')`,

  /** Gives -1 unless the receipt is intact. KEYS: receipt. ARGV: holder, writes, and perhaps a time to record. */
  keepReceipt: `#!lua flags=allow-oom${IS_INTACT}
if not isIntact(KEYS[1], ARGV[1], ARGV[2]) then return -1 end
if not ARGV[3] then return 0 end
redis.call('HSET', KEYS[1], 'before', ARGV[3])
return redis.call('HINCRBY', KEYS[1], 'writes', 1)`,

  /**
   * Appends to a topic, unless its recorded number of shards differs, and gives that number, or -1 if the receipt is not
   * intact. KEYS: topics, each stream, perhaps a receipt. ARGV: topic, shards, then for each stream a count and that many
   * (marked key, headers, value), and with a receipt its holder and writes.
   */
  append: `#!lua${IS_INTACT}
local given = tonumber(ARGV[2])
local receipt = KEYS[given + 2]
if receipt then
  if not isIntact(receipt, ARGV[#ARGV - 1], ARGV[#ARGV]) then return -1 end
  redis.call('HINCRBY', receipt, 'writes', 1)
end
redis.call('HSETNX', KEYS[1], ARGV[1], given)
local shards = tonumber(redis.call('HGET', KEYS[1], ARGV[1]))
if shards ~= given then return shards end
local call, args, at = redis.call, ARGV, 3
for index = 2, shards + 1 do
  local stream, count = KEYS[index], tonumber(args[at])
  for i = at + 1, at + 3 * count, 3 do
    if args[i] == '' then
      call('XADD', stream, '*', 'headers', args[i + 1], 'value', args[i + 2])
    else
      call('XADD', stream, '*', 'key', string.sub(args[i], 2), 'headers', args[i + 1], 'value', args[i + 2])
    end
  end
  if count > 0 then redis.pcall('PUBLISH', stream, '') end
  at = at + 3 * count + 1
end
return shards`,

  /**
   * Renews a member, frees the shards that it no longer holds, and takes its share of those that are free.
   * KEYS: topics, members, owners. ARGV: topic, default shards, member, session ms, turn, each shard held.
   * Gives a `ShardState` for each shard.
   */
  claim: consuming(`
local member, sessionMs, time = ARGV[3], tonumber(ARGV[4]), now()
redis.call('HSETNX', KEYS[1], ARGV[1], ARGV[2])
redis.call('ZREMRANGEBYSCORE', KEYS[2], '-inf', time)
redis.call('ZADD', KEYS[2], time + sessionMs, member)
local members, alive, held = redis.call('ZRANGE', KEYS[2], 0, -1), {}, {}
table.sort(members)
for _, name in ipairs(members) do alive[name] = true end
for i = 6, #ARGV do held[tonumber(ARGV[i])] = true end
local owners, states = named(redis.call('HGETALL', KEYS[3])), {}
for shard = 0, redis.call('HGET', KEYS[1], ARGV[1]) - 1 do
  local owner, state = owners[tostring(shard)], 'other'
  local wanted = members[(shard + ARGV[5]) % #members + 1] == member
  if owner == member and held[shard] then
    state = wanted and 'kept' or 'leaving'
  elseif wanted and (owner == member or not alive[owner]) then
    redis.call('HSET', KEYS[3], shard, member)
    state = 'won'
  elseif owner == member then
    redis.call('HDEL', KEYS[3], shard)
  end
  states[shard + 1] = state
end
return states`),

  /** Gives the group's id and count, and 1 if it had to be created, at the stream's start. KEYS: stream. ARGV: group. */
  position: consuming(`
local group = groupsOf(KEYS[1])[ARGV[1]]
if group then return { group['last-delivered-id'], group['entries-read'] or -1, 0 } end
redis.call('XGROUP', 'CREATE', KEYS[1], ARGV[1], '0', 'MKSTREAM')
return { '0-0', -1, 1 }`),

  /** Gives the position after the last entry. KEYS: stream. */
  end: `#!lua flags=no-writes${HELPERS}
local info = streamInfo(KEYS[1])
return { info['last-generated-id'] or '0-0', info['entries-added'] }`,

  /**
   * Gives how many entries were ever added before those read (-1 if unknown), 1 if there may be more, and the entries.
   * KEYS: stream. ARGV: the id to read after, the most entries, the bytes at which to stop.
   */
  read: `#!lua flags=no-writes${HELPERS}
local entries, after, bytes, step, more = {}, ARGV[1], 0, 4, true
local maxEntries, maxBytes = tonumber(ARGV[2]), tonumber(ARGV[3])
while more and #entries < maxEntries and bytes < maxBytes do
  local page = redis.call('XRANGE', KEYS[1], '(' .. after, '+', 'COUNT', step)
  for _, entry in ipairs(page) do
    entries[#entries + 1] = entry
    after = entry[1]
    local fields = entry[2]
    for i = 2, #fields, 2 do bytes = bytes + #fields[i] end
  end
  more = #page == step
  step = math.max(1, math.min(64, math.ceil((maxBytes - bytes) * #entries / (bytes + 1))))
end
local info, before = streamInfo(KEYS[1]), -1
if not more then
  before = info['entries-added'] - #entries
elseif entries[1][1] == info['first-entry'][1] then
  before = info['entries-added'] - info.length
end
return { before, more and 1 or 0, entries }`,

  /** Moves the group on if the member owns the shard, and gives 1 if so. KEYS: owners, stream. ARGV: shard, member, group, id, count. */
  acknowledge: consuming(`
if redis.call('HGET', KEYS[1], ARGV[1]) ~= ARGV[2] then return 0 end
if redis.pcall('XGROUP', 'SETID', KEYS[2], ARGV[3], ARGV[4], 'ENTRIESREAD', ARGV[5]).err then
  redis.call('XGROUP', 'CREATE', KEYS[2], ARGV[3], ARGV[4], 'MKSTREAM', 'ENTRIESREAD', ARGV[5])
end
return 1`),

  /**
   * Removes some old entries that every group has read, and gives how many. It also spares what is pending in the
   * groups of other clients. KEYS: stream. ARGV: retention ms.
   */
  trim: consuming(`
local keepFrom, groups = now() - ARGV[1], groupsOf(KEYS[1])
for name, group in pairs(groups) do
  local id = group.pending > 0 and redis.call('XPENDING', KEYS[1], name)[2] or group['last-delivered-id']
  keepFrom = math.min(keepFrom, tonumber(string.match(id, '^%d+')))
end
if keepFrom <= 0 or next(groups) == nil then return 0 end
return redis.call('XTRIM', KEYS[1], 'MINID', '~', string.format('%.0f', keepFrom))`),

  /** Gives how many entries the group has yet to read. KEYS: each stream. ARGV: group. */
  lag: `#!lua flags=no-writes${HELPERS}
local lag = 0
for _, stream in ipairs(KEYS) do
  local info, group = streamInfo(stream), groupsOf(stream)[ARGV[1]] or {}
  local unread = group['entries-read'] and info['entries-added'] - group['entries-read'] or group.lag or info.length
  lag = lag + math.max(0, math.min(info.length, unread))
end
return lag`,
}

export type Script = keyof typeof SCRIPTS

/** `leaving`: still this member's, but due to another once its batch in hand is done. */
export type ShardState = 'won' | 'kept' | 'leaving' | 'other'
