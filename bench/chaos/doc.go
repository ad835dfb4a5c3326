// Package chaos runs a real Trino through the whole program while its daemons, its links and a disk
// fail in turn. It needs Linux, the lab and the build tag e2e; docs/chaos.md has the method.
package chaos
