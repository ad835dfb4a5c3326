// Package layout measures what clustering saves on a synthetic Star Schema Benchmark, and what it costs.
package layout
