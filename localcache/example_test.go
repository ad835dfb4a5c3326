package localcache_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/thermocline/thermocline/localcache"
)

func Example() {
	dir, err := os.MkdirTemp("", "pages")
	if err != nil {
		log.Fatal(err)
	}
	cache, err := localcache.Open(localcache.Options{
		Disks: []localcache.Disk{{Path: dir, Capacity: 1 << 30}},
	})
	if err != nil {
		log.Fatal(err)
	}

	// Any io.ReaderAt will do, such as one that makes ranged GETs.
	source := strings.NewReader("the quick brown fox")
	file := localcache.File{Path: "s3://lake/orders/dt=1/a", Size: source.Size(), Version: "etag-1"}

	word := make([]byte, 5)
	for _, offset := range []int64{4, 10} {
		if _, err := cache.ReadAt(context.Background(), file, source, word, offset); err != nil {
			log.Fatal(err)
		}
		stats := cache.Stats()
		fmt.Printf("%s: hits %d, misses %d\n", word, stats.Hits, stats.Misses)
	}

	fmt.Println("bytes of the table:", cache.Usage("s3://lake/orders"))
	if err := cache.Invalidate("s3://lake/orders/dt=1"); err != nil {
		log.Fatal(err)
	}
	fmt.Println("after invalidating:", cache.Usage("s3://lake/orders"))

	if err := cache.Close(); err != nil {
		log.Fatal(err)
	}
	if err := os.RemoveAll(dir); err != nil {
		log.Fatal(err)
	}
	// Output:
	// quick: hits 0, misses 1
	// brown: hits 1, misses 1
	// bytes of the table: 19
	// after invalidating: 0
}
