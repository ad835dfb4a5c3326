package rewrite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/skipping/internal/curve"
	"github.com/thermocline/thermocline/skipping/internal/rows"
)

const footersAtOnce = 8

// group is the files whose rows may be mixed: they share a partition, a schema and a meaning.
type group struct {
	folder   string
	shape    *rows.Shape
	metadata map[string]string
	inputs   []Input
	rows     int64

	by, blooms []int
	files      int
}

// footer is what a survey keeps of a file.
type footer struct {
	shape    *rows.Shape
	rows     int64
	metadata map[string]string
}

// survey reads every footer, so that a file that cannot be copied is found before any work is done.
func survey(ctx context.Context, inputs []Input) (groups []*group, err error) {
	if len(inputs) == 0 {
		return nil, errors.New("the source has no Parquet files")
	}
	byKey, shapes := map[[3]string]*group{}, map[string]*rows.Shape{}
	for batch := range slices.Chunk(inputs, footersAtOnce) {
		footers, err := readFooters(ctx, batch)
		if err != nil {
			return nil, err
		}
		for i, f := range footers {
			identity := f.shape.Identity()
			shapes[identity] = cmp.Or(shapes[identity], f.shape)
			key := [3]string{batch[i].Folder, fmt.Sprintf("%p", shapes[identity]), meaning(f.metadata)}
			if byKey[key] == nil {
				byKey[key] = &group{folder: batch[i].Folder, shape: shapes[identity], metadata: f.metadata}
				groups = append(groups, byKey[key])
			}
			byKey[key].add(batch[i], f)
		}
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return strings.Compare(a.folder, b.folder) })
	return groups, nil
}

func readFooters(ctx context.Context, inputs []Input) ([]footer, error) {
	footers := make([]footer, len(inputs))
	readers, ctx := errgroup.WithContext(ctx)
	for i, input := range inputs {
		readers.Go(func() error {
			file, err := rows.Open(ctx, input.Source, 0)
			if err != nil {
				return err
			}
			footers[i] = footer{file.Shape, file.Footer().NumRows, map[string]string{}}
			for _, pair := range file.Footer().KeyValueMetadata {
				if !describesRows(pair.Key) {
					footers[i].metadata[strings.Clone(pair.Key)] = strings.Clone(pair.Value)
				}
			}
			return nil
		})
	}
	return footers, readers.Wait()
}

// add keeps the metadata that all files agree on, and the first file's account of the schema.
func (g *group) add(input Input, f footer) {
	g.inputs, g.rows = append(g.inputs, input), g.rows+f.rows
	maps.DeleteFunc(g.metadata, func(key, value string) bool { return f.metadata[key] != value && !slices.Contains(schemaKeys, key) })
}

const sparkVersion = "org.apache.spark.version"

var (
	// schemaKeys hold types that Parquet lacks, such as Arrow's time zones.
	schemaKeys = []string{"ARROW:schema", "pandas", "org.apache.spark.sql.parquet.row.metadata", "parquet.avro.schema", "iceberg.schema", sparkVersion}
	// meaningKeys change what a stored value stands for: its calendar, time zone or coordinate system.
	meaningKeys = []string{"org.apache.spark.legacyDateTime", "org.apache.spark.legacyINT96", "org.apache.spark.timeZone",
		"writer.time.zone", "writer.date.proleptic", "writer.zone.conversion.legacy", "geo"}
)

// describesRows is for Hudi's bloom filter and key range, and our own notes, which would be false of other rows.
func describesRows(key string) bool {
	return strings.HasPrefix(key, "hoodie") || strings.HasPrefix(key, "org.apache.hudi.") || strings.HasPrefix(key, "thermocline.")
}

func meaning(metadata map[string]string) string {
	// Spark changed its calendar in 3.0, and for INT96 in 3.1. It reads a file by its writer's.
	version := metadata[sparkVersion]
	parts := []any{version == "", version < "3.0", version < "3.1"}
	for _, key := range meaningKeys {
		value, has := metadata[key]
		parts = append(parts, has, value)
	}
	return fmt.Sprintf("%#v", parts)
}

func shareFiles(groups []*group, files int) error {
	var (
		sizes []int64
		most  int64
	)
	for _, g := range groups {
		g.files = int(max(min(int64(len(g.inputs)), g.rows), 1))
		sizes, most = append(sizes, g.rows), most+max(g.rows, 1)
	}
	switch {
	case files == 0:
		return nil
	case files < len(groups):
		return fmt.Errorf("the copy needs at least %d files, one for each partition and schema, and not %d", len(groups), files)
	case int64(files) > most:
		return fmt.Errorf("the source has too few rows for %d files: %d at most", files, most)
	}
	for i, share := range curve.Share(files, sizes) {
		groups[i].files = share
	}
	return nil
}
