// Package invalidator times how fast changes reach the caches. See docs/invalidator.md.
package invalidator
