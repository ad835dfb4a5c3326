package advice

import (
	"fmt"
	"strings"

	"github.com/thermocline/thermocline/skipping/internal/curve"
)

var hudiStrategies = map[curve.Curve]string{curve.Linear: "linear", curve.ZOrder: "z-order", curve.Hilbert: "hilbert"}

// hudiSettings are for one clustering run over the whole table. Hudi takes only files below a limit,
// and orders rows only within a group of files, so the limits are set above what the table has.
func (s *study) hudiSettings(layout *Layout, blooms []Bloom) []string {
	var largestFile, largestPartition, fileRows int64
	for _, part := range s.partitions {
		largestPartition, fileRows = max(largestPartition, part.bytes), max(fileRows, part.rows/int64(part.planned))
		for _, file := range part.files {
			largestFile = max(largestFile, file.Size)
		}
	}
	const plan = "hoodie.clustering.plan.strategy."
	settings := []string{plan + "sort.columns=" + strings.Join(layout.By, ","), "hoodie.layout.optimize.strategy=" + hudiStrategies[layout.Curve]}
	if layout.Curve != curve.Linear {
		// The default method looks at 8 bytes of each value, and not at its rank.
		settings = append(settings, "hoodie.layout.optimize.curve.build.method=sample")
	}
	settings = append(settings,
		fmt.Sprint(plan, "target.file.max.bytes=", s.bytes/int64(layout.Files)+1),
		fmt.Sprint(plan, "small.file.limit=", 2*largestFile),
		fmt.Sprint(plan, "max.bytes.per.group=", 2*largestPartition),
		fmt.Sprint(plan, "max.num.groups=", len(s.partitions)),
		// Hudi ends a file when its uncompressed buffers pass the target size times one more than this.
		"hoodie.parquet.compression.ratio=100",
		"hoodie.metadata.index.column.stats.enable=true")
	// Hudi takes these from Hadoop's settings alone. With no count, each filter has 1 MiB.
	const filter = "spark.hadoop.parquet.bloom.filter."
	for _, bloom := range blooms {
		settings = append(settings, filter+"enabled#"+bloom.Column+"=true", fmt.Sprint(filter, "expected.ndv#", bloom.Column, "=", max(fileRows, 1)))
	}
	return settings
}
