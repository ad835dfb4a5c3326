// Package fleet measures the real invalidator, on the lab's MariaDB and metastore, under 1,000
// simulated cache nodes. It needs Linux; docs/chaos.md has the method.
package fleet
