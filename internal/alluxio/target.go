// Package alluxio is a client of Alluxio 2.8 and 2.9.
package alluxio

// Target is the Alluxio that serves one engine cluster.
type Target struct {
	Cluster string
}
