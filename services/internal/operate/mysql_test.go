//go:build e2e

package operate

import (
	"testing"

	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

func TestOnMySQL(t *testing.T) {
	testOn(t, func(t *testing.T) *store.Store { return storetest.Open(t, storetest.MySQL(t, lab.Setting(t, "STORE"))) })
}
