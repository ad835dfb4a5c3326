// Package node measures the built cache node on synthetic files: hits beside nginx, streams beside
// their origin, and a soak of a ring. The benchmarks run on Linux, and time their own rounds.
package node
