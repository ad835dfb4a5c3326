package backend

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/thermocline/thermocline/gateway/internal/shared"
)

var (
	//go:embed exchange.lua
	exchangeSource string
	exchangeScript = redis.NewScript(exchangeSource)

	appendScript = redis.NewScript(`
		if redis.call('EXISTS', KEYS[1]) == 0 then return 0 end
		if redis.call('APPEND', KEYS[1], ARGV[1]) <= tonumber(ARGV[2]) then return 1 end
		redis.call('DEL', KEYS[1])
		return 0`)
)

// Redis is a Backend that several gateways share.
type Redis struct{ Client redis.Cmdable }

func keyOf(key string) string { return shared.Key("results", key) }

func (r Redis) Get(ctx context.Context, key string) ([]byte, error) {
	value, err := r.Client.Get(ctx, keyOf(key)).Bytes()
	if errors.Is(err, redis.Nil) {
		return nil, nil
	}
	return value, err
}

func (r Redis) Put(ctx context.Context, key string, value []byte, life time.Duration) error {
	return r.Client.Set(ctx, keyOf(key), value, life).Err()
}

func (r Redis) Append(ctx context.Context, key string, more []byte, limit int64) (bool, error) {
	return appendScript.Run(ctx, r.Client, []string{keyOf(key)}, more, limit).Bool()
}

func (r Redis) Delete(ctx context.Context, key string) error {
	return r.Client.Del(ctx, keyOf(key)).Err()
}

func (r Redis) Exchange(ctx context.Context, request Request) (State, error) {
	args := []any{rand.Text(), request.Reset, request.Expected, request.Receipt, len(request.Mark)}
	for _, slots := range [][]Slot{request.Mark, request.Read} {
		for _, slot := range slots {
			args = append(args, int(slot))
		}
	}
	reply, err := exchangeScript.Run(ctx, r.Client, []string{keyOf("marks"), keyOf("receipt:" + request.Owner)}, args...).Text()
	var state State
	if err == nil {
		_, err = fmt.Sscan(reply, &state.Epoch, &state.Now, &state.Changed)
	}
	return state, err
}
