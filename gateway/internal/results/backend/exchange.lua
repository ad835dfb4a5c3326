-- Backend.Exchange. The marks share one hash with their epoch, so an eviction takes all or none.
local marks, receipt = KEYS[1], KEYS[2]
local new_epoch, reset = ARGV[1], ARGV[2] == '1'
local expected, sent, last_mark = tonumber(ARGV[3]), tonumber(ARGV[4]), 5 + tonumber(ARGV[5])

local function number(field) return tonumber(redis.call('HGET', marks, field) or 0) end

local time = redis.call('TIME')
local now = string.format('%.0f', math.max(time[1] * 1000000 + time[2], number('clock') + 1))
local epoch, received = redis.call('HGET', marks, 'epoch'), tonumber(redis.call('GET', receipt) or 0)
if reset or not epoch or received < expected then
  epoch = new_epoch
  redis.call('DEL', marks)
  redis.call('HSET', marks, 'epoch', epoch, '0', now)
end
redis.call('HSET', marks, 'clock', now)
if sent > received then redis.call('SET', receipt, ARGV[4], 'EX', 60) end

for i = 6, last_mark do redis.call('HSET', marks, ARGV[i], now) end
local changed = number('0')
for i = last_mark + 1, #ARGV do changed = math.max(changed, number(ARGV[i])) end
return string.format('%s %s %.0f', epoch, now, changed)
