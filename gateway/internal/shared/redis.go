// Package shared connects to the Redis in which gateways meet. No query may wait long for it.
package shared

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const (
	timeout       = 500 * time.Millisecond
	probeInterval = 250 * time.Millisecond
)

// ErrDown is what every command returns at once, from a failed call until Redis answers again.
var ErrDown = errors.New("cannot use Redis")

// The library would write a line of its own for each failed dial.
func init() { logging.Disable() }

// Key gives a key the prefix that holds the version of all the gateway's formats.
func Key(parts ...string) string { return "thermocline:gateway:1:" + strings.Join(parts, ":") }

// Redis is a client that fails fast. It is nil for a gateway that runs alone.
type Redis struct {
	*redis.Client
	options redis.Options
	log     *slog.Logger
	// down is nil, or ErrDown with its cause.
	down   atomic.Pointer[error]
	closed context.Context
	close  context.CancelFunc
}

// Open takes redis://[user@]host:port[/db], or rediss:// for TLS. It does not connect yet.
func Open(address, password string, log *slog.Logger) (*Redis, error) {
	options, err := redis.ParseURL(address)
	if err != nil {
		return nil, fmt.Errorf("want redis://host:port or rediss://host:port: %w", err)
	}
	options.Password, options.ContextTimeoutEnabled, options.DisableIdentity = password, true, true
	options.DialTimeout, options.ReadTimeout, options.WriteTimeout, options.PoolTimeout = timeout, timeout, timeout, timeout
	options.MaxRetries, options.DialerRetries = -1, 1
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	r := &Redis{options: *options, log: log}
	r.closed, r.close = context.WithCancel(context.Background())
	r.Client = redis.NewClient(options)
	r.AddHook(breaker{r})
	return r, nil
}

// Up is false from a failed call until Redis answers again.
func (r *Redis) Up() bool { return r.down.Load() == nil }

// Close also ends the wait for a Redis that is down.
func (r *Redis) Close() error {
	r.close()
	return r.Client.Close()
}

// guard counts as an outage neither an error that Redis itself sent, nor the caller's giving up.
func (r *Redis) guard(ctx context.Context, call func() error) error {
	if down := r.down.Load(); down != nil {
		return *down
	}
	err := call()
	_, isReply := errors.AsType[redis.Error](err)
	deadline, hasDeadline := ctx.Deadline()
	gaveUp := ctx.Err() != nil || hasDeadline && !time.Now().Before(deadline)
	isOutage := err != nil && (!isReply || redis.IsAuthError(err)) && !gaveUp && r.closed.Err() == nil
	if isOutage && r.down.CompareAndSwap(nil, new(fmt.Errorf("%w: %w", ErrDown, err))) {
		r.log.Warn("cannot reach Redis; queries run without it", "error", err)
		go r.awaitReturn()
	}
	return err
}

// awaitReturn probes beside the queries, so that none of them waits for a timeout.
func (r *Redis) awaitReturn() {
	probe := redis.NewClient(new(r.options))
	defer func() { _ = probe.Close() }()
	for {
		select {
		case <-r.closed.Done():
			return
		case <-time.After(probeInterval):
		}
		if probe.Ping(r.closed).Err() == nil {
			r.log.Info("can reach Redis again")
			r.down.Store(nil)
			return
		}
	}
}

type breaker struct{ *Redis }

func (breaker) DialHook(next redis.DialHook) redis.DialHook { return next }

func (b breaker) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, command redis.Cmder) error {
		return b.guard(ctx, func() error { return next(ctx, command) })
	}
}

func (b breaker) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		err := b.guard(ctx, func() error { return next(ctx, commands) })
		if errors.Is(err, ErrDown) {
			for _, command := range commands {
				command.SetErr(err)
			}
		}
		return err
	}
}
