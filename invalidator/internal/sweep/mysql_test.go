//go:build e2e

package sweep

import (
	"testing"

	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

func TestVouchingOnMySQL(t *testing.T) { testVouching(t, storetest.MySQL(t, lab.Setting(t, "STORE"))) }
