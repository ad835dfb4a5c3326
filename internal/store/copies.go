package store

// Copy is the disks that hold a cluster's tagged partitions once.
type Copy struct{ UsedBytes, CapacityBytes int64 }

// Copies divides the caches of one among so many clusters. The nodes of a ring hold one copy together,
// and any other cache a whole one. A cache that serves every cluster is shared equally.
func Copies(caches []Cache, cluster string, clusters int) (copies []Copy) {
	ofRing := map[string]int{}
	for _, cache := range caches {
		sharers := int64(1)
		if cache.Cluster == "" {
			sharers = int64(clusters)
		} else if cache.Cluster != cluster {
			continue
		}
		at, known := ofRing[cache.Ring]
		if !known || cache.Ring == "" {
			at, copies = len(copies), append(copies, Copy{})
			ofRing[cache.Ring] = at
		}
		copies[at].UsedBytes += cache.UsedBytes / sharers
		copies[at].CapacityBytes += cache.CapacityBytes / sharers
	}
	return copies
}
