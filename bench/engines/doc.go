// Package engines times TPC-H scans on real engines, with and without a cache. See docs/engines.md.
package engines
