package namenode

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
)

func TestACallThatNeverReturnsIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn := new(Service).newConn(0)
		err := conn.Run(t.Context(), func() error {
			<-conn.alive.Done()
			return nil
		})
		assert.ErrorContains(t, err, "no answer")
		assert.False(t, IsAnswer(err))
	})
}
