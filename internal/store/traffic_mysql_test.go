//go:build e2e

package store_test

import (
	"testing"

	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

func TestMySQLSumsTraffic(t *testing.T) { checkTraffic(t, storetest.MySQL(t, lab.Setting(t, "STORE"))) }
