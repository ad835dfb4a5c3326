// Package results measures the gateway's result cache beside the lab's Trino.
package results
