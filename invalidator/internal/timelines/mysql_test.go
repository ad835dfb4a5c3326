//go:build e2e

package timelines

import (
	"testing"

	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

func TestChangesAreLoggedInMySQL(t *testing.T) {
	testChangesAreLogged(t, storetest.Open(t, storetest.MySQL(t, lab.Setting(t, "STORE"))))
}
