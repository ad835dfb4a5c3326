//go:build e2e

package store_test

import (
	"testing"

	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

func TestMySQLConforms(t *testing.T) {
	conform(t, func(t testing.TB) string { return storetest.MySQL(t, lab.Setting(t, "STORE")) })
}
