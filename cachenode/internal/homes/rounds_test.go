package homes

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestACrowdSharesRoundsThatBeginAfterItCame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const members, spread, listing = 400, time.Second, 50 * time.Millisecond
		r := newRounds[string, time.Time](t.Context())
		var count atomic.Int64
		var crowd sync.WaitGroup
		for range members {
			crowd.Go(func() {
				came := time.Now()
				began, err := r.join(t.Context(), "t/", members*pausePerMember, func(context.Context) (time.Time, error) {
					defer time.Sleep(listing)
					count.Add(1)
					return time.Now(), nil
				})
				assert.NoError(t, err)
				assert.False(t, began.Before(came))
				assert.LessOrEqual(t, time.Since(came), 2*listing+members*pausePerMember)
			})
			time.Sleep(spread / members)
		}
		crowd.Wait()
		assert.EqualValues(t, 4, count.Load())
		time.Sleep(maxPause)
		synctest.Wait()
		assert.Empty(t, r.next)
	})
}
