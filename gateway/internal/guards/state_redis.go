package guards

import (
	"context"
	"encoding/json"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/thermocline/thermocline/gateway/internal/shared"
)

// inRedis is the state that gateways share. A pool is a sorted set, scored by the millisecond at which each
// member leaves. A guard's marks are a hash, beside a sorted set of their ends. Every key expires.
type inRedis struct {
	client   *shared.Redis
	maxMarks int
}

func poolKey(c claim) string { return shared.Key("guards", "pool", c.pool) }

func marksKey(guard Guard) string { return shared.Key("guards", "marks", string(guard)) }

func endsKey(guard Guard) string { return shared.Key("guards", "ends", string(guard)) }

var takeScript = redis.NewScript(`
local now, commit, room = tonumber(ARGV[1]), ARGV[2] == '1', {}
local function claim(i) return ARGV[4*i - 1], tonumber(ARGV[4*i]), tonumber(ARGV[4*i + 1]), ARGV[4*i + 2] == '1' end
for i, pool in ipairs(KEYS) do
	local member, limit, _, soft = claim(i)
	redis.call('ZREMRANGEBYSCORE', pool, '-inf', now)
	room[i] = 0
	if redis.call('ZCARD', pool) >= limit and not redis.call('ZSCORE', pool, member) then
		room[i] = tonumber(redis.call('ZRANGE', pool, -limit, -limit, 'WITHSCORES')[2])
		commit = commit and soft
	end
end
if commit then
	for i, pool in ipairs(KEYS) do
		local member, limit, lasts = claim(i)
		redis.call('ZADD', pool, now + lasts, member)
		redis.call('ZREMRANGEBYRANK', pool, 0, -limit - 1)
		redis.call('PEXPIRE', pool, lasts)
	end
end
return room`)

func (r inRedis) take(ctx context.Context, now time.Time, claims []claim, commit bool) ([]time.Time, error) {
	var pools []string
	arguments := []any{now.UnixMilli(), commit}
	for _, c := range claims {
		pools, arguments = append(pools, poolKey(c)), append(arguments, c.member, c.limit, c.lasts.Milliseconds(), c.soft)
	}
	scores, err := takeScript.Run(ctx, r.client, pools, arguments...).Int64Slice()
	room := make([]time.Time, len(scores))
	for i, score := range scores {
		if score != 0 {
			room[i] = time.UnixMilli(score).UTC()
		}
	}
	return room, err
}

func (r inRedis) renew(ctx context.Context, now time.Time, held claim) error {
	pipe := r.client.Pipeline()
	pipe.ZAddXX(ctx, poolKey(held), redis.Z{Member: held.member, Score: float64(now.Add(held.lasts).UnixMilli())})
	pipe.PExpire(ctx, poolKey(held), held.lasts)
	_, err := pipe.Exec(ctx)
	return err
}

func (r inRedis) leave(ctx context.Context, held claim) error {
	return r.client.ZRem(ctx, poolKey(held), held.member).Err()
}

var putScript = redis.NewScript(`
local marks, ends, now, most = KEYS[1], KEYS[2], tonumber(ARGV[1]), tonumber(ARGV[2])
redis.call('HSET', marks, ARGV[3], ARGV[4])
redis.call('ZADD', ends, ARGV[5], ARGV[3])
local last = tonumber(redis.call('ZRANGE', ends, -1, -1, 'WITHSCORES')[2])
local surplus = math.max(redis.call('ZCOUNT', ends, '-inf', now), redis.call('ZCARD', ends) - most)
for _ = 1, surplus do
	redis.call('HDEL', marks, redis.call('ZPOPMIN', ends)[1])
end
redis.call('PEXPIRE', marks, last - now)
return redis.call('PEXPIRE', ends, last - now)`)

func (r inRedis) put(ctx context.Context, now time.Time, mark Mark) error {
	text, err := json.Marshal(mark)
	if err != nil {
		return err
	}
	keys := []string{marksKey(mark.Guard), endsKey(mark.Guard)}
	return putScript.Run(ctx, r.client, keys, now.UnixMilli(), r.maxMarks, mark.key().id, text, mark.Until.UnixMilli()).Err()
}

func (r inRedis) get(ctx context.Context, now time.Time, keys []markKey) ([]Mark, error) {
	pipe := r.client.Pipeline()
	var replies []*redis.SliceCmd
	for _, key := range keys {
		replies = append(replies, pipe.HMGet(ctx, marksKey(key.guard), key.id)) // unlike HGET, it takes absence for no error
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, err
	}
	var texts []string
	for _, reply := range replies {
		if text, found := reply.Val()[0].(string); found {
			texts = append(texts, text)
		}
	}
	return inForce(texts, now), nil
}

func (r inRedis) list(ctx context.Context, now time.Time) (all []Mark, _ error) {
	for _, guard := range marking {
		texts, err := r.client.HVals(ctx, marksKey(guard)).Result()
		if err != nil {
			return nil, err
		}
		all = append(all, inForce(texts, now)...)
	}
	return all, nil
}

// inForce passes over what is no mark, since that must not stop a query.
func inForce(texts []string, now time.Time) (marks []Mark) {
	for _, text := range texts {
		var mark Mark
		if json.Unmarshal([]byte(text), &mark) == nil && mark.Until.After(now) {
			marks = append(marks, mark)
		}
	}
	return marks
}

func (r inRedis) remove(ctx context.Context, key markKey) error {
	pipe := r.client.TxPipeline()
	pipe.HDel(ctx, marksKey(key.guard), key.id)
	pipe.ZRem(ctx, endsKey(key.guard), key.id)
	_, err := pipe.Exec(ctx)
	return err
}
