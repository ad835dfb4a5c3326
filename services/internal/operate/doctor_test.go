package operate

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestCallersWhoWaitShareARunOfTheDoctor(t *testing.T) {
	defer func(outside gate) { examining = outside }(examining)
	synctest.Test(t, func(t *testing.T) {
		examining = make(gate, 1) // the fake clock waits only for its own channels
		var runs int
		local := New(Backends{Doctor: func(ctx context.Context) []Finding {
			runs++
			time.Sleep(time.Second)
			if ctx.Err() != nil {
				return []Finding{{State: Failed}}
			}
			return []Finding{{State: OK}}
		}})
		var callers sync.WaitGroup
		impatient, cancel := context.WithTimeout(t.Context(), time.Second/2)
		defer cancel()
		callers.Go(func() {
			_, err := local.Doctor(impatient, struct{}{})
			assert.ErrorIs(t, err, context.DeadlineExceeded)
		})
		synctest.Wait()
		for range 63 {
			callers.Go(func() {
				page, err := local.Doctor(t.Context(), struct{}{})
				assert.NoError(t, err)
				assert.Equal(t, []Finding{{State: OK}}, page.Items)
			})
		}
		callers.Wait()
		assert.Equal(t, 2, runs)
	})
}
