package metastore

import (
	"fmt"
	"strings"

	"github.com/thermocline/thermocline/internal/metastore/transport"
	"github.com/thermocline/thermocline/internal/store"
)

// Options tune a Hive Metastore's client.
type Options struct {
	// WritesPerSecond is zero for no limit.
	WritesPerSecond float64
	Transport       transport.Options
}

// Open checks an address, "thrift://host:port[,…]" or "file:///warehouse". It connects to nothing.
func Open(address string, db *store.Store, options Options) (Catalog, error) {
	switch scheme, _, _ := strings.Cut(address, "://"); strings.ToLower(scheme) {
	case "thrift":
		return openHive(address, options)
	case "file":
		return openDirectory(address, db)
	default:
		return nil, fmt.Errorf("%q is neither thrift://host:port nor file:///warehouse", address)
	}
}
