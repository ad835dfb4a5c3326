package lab

import (
	"context"
	"errors"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
)

// Redis is a server of a test's own, which it may kill.
type Redis struct {
	URL string

	address, prefix string
	options         []string
	process         *exec.Cmd
}

// StartRedis runs an empty Redis until the test ends. The options are redis-server's.
func StartRedis(t testing.TB, options ...string) *Redis {
	t.Helper()
	r := &Redis{address: UnusedAddress(t), prefix: Install(t, "redis"), options: options}
	r.URL = "redis://" + r.address
	r.Start(t)
	t.Cleanup(r.Kill)
	return r
}

// Start brings a killed server back at its address, empty.
func (r *Redis) Start(t testing.TB) {
	t.Helper()
	host, port, _ := net.SplitHostPort(r.address)
	r.process = Command(t, filepath.Join(r.prefix, "bin", "redis-server"), append([]string{"--bind", host, "--port", port, "--save", ""}, r.options...)...)
	libraries, _ := filepath.Glob(filepath.Join(r.prefix, "lib", "*-linux-gnu"))
	r.process.Env = append(r.process.Env, "LD_LIBRARY_PATH="+strings.Join(libraries, ":"))
	require.NoError(t, r.process.Start())
	await.That(t, func(c *assert.CollectT) {
		if err := PingRedis(t.Context(), r.address); !redis.IsAuthError(err) {
			assert.NoError(c, err)
		}
	})
}

// Kill ends the server at once.
func (r *Redis) Kill() {
	_ = r.process.Process.Kill() // it may have been killed already
	_ = r.process.Wait()
}

// PingRedis succeeds if a Redis answers at host:port.
func PingRedis(ctx context.Context, address string) error {
	connection, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	client := redis.NewClient(&redis.Options{Dialer: func(context.Context, string, string) (net.Conn, error) { return connection, nil }})
	return errors.Join(client.Ping(ctx).Err(), client.Close())
}
