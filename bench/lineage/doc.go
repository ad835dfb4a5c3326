// Package lineage measures how fast the built program takes events in, beside peers in the same run.
package lineage
