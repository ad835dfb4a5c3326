package orders_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/cachenode/internal/orders"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
)

const file = lake.Location("s3://lake/t/dt=1/f")

type controller struct {
	sync.Mutex
	switches    nodeapi.Switches
	down, hangs bool
	receipt     int64
}

func (c *controller) with(change func()) {
	c.Lock()
	defer c.Unlock()
	change()
}

func (c *controller) Switches(ctx context.Context, receipt nodeapi.Receipt) (switches nodeapi.Switches, err error) {
	var down, hangs bool
	c.with(func() { switches, down, hangs, c.receipt = c.switches, c.down, c.hangs, receipt.Revision })
	if hangs {
		<-ctx.Done()
	}
	if down || hangs {
		err = errors.New("no answer")
	}
	return switches, err
}

func (c *controller) follower(dirs ...string) *orders.Follower {
	return orders.NewFollower(orders.Options{Switcher: c, Node: "n", Dirs: dirs, Log: slog.New(slog.DiscardHandler)})
}

// The clock is simulated, so this holds the design to its bound on any machine.
func TestASwitchArrivesWithinFiveSecondsOfAnyOutage(t *testing.T) {
	for _, hangs := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			c := &controller{}
			f := c.follower(t.TempDir())
			go f.Run(t.Context())
			for turn := range int64(12) {
				isOn := turn%2 == 0
				c.with(func() { c.down, c.hangs = true, hangs })
				time.Sleep(time.Minute + time.Duration(turn)*270*time.Millisecond)
				c.with(func() {
					c.down, c.hangs, c.switches = false, false, nodeapi.Switches{Revision: turn + 1, BypassAll: isOn}
				})
				time.Sleep(4 * time.Second) // the rest is for the store and the network
				assert.Equal(t, isOn, f.Bypasses(file))
				c.with(func() { assert.Equal(t, turn+1, c.receipt) })
			}
		})
	}
}

func TestThereIsNoReceiptUntilADiskHasTheSwitch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &controller{switches: nodeapi.Switches{Revision: 7, Bypassed: []lake.Location{"s3://lake/t/dt=1"}}}
		late, damaged := filepath.Join(t.TempDir(), "late"), t.TempDir()
		f := c.follower(late)
		go f.Run(t.Context())
		time.Sleep(time.Minute)
		assert.True(t, f.Bypasses(file))
		assert.False(t, f.Bypasses("s3://lake/t/dt=10/f"))
		c.with(func() { assert.Negative(t, c.receipt) })

		require.NoError(t, os.Mkdir(late, 0o700))
		time.Sleep(time.Minute)
		c.with(func() { assert.EqualValues(t, 7, c.receipt) })
		require.NoError(t, os.WriteFile(filepath.Join(damaged, "switches.json"), []byte(`{"format":1,"swi`), 0o600))
		assert.True(t, c.follower(damaged, late).Bypasses(file))

		// A store that replaces a lost one has no switches.
		c.with(func() { c.switches = nodeapi.Switches{} })
		time.Sleep(time.Minute)
		assert.False(t, f.BypassesAny() || c.follower(late).BypassesAny())
	})
}
