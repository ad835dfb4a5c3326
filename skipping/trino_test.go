//go:build e2e

package skipping_test

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/origin/origintest"
	"github.com/thermocline/thermocline/localcache"
	"github.com/thermocline/thermocline/skipping"
)

func TestTrinoSkipsWhatTheClauseNames(t *testing.T) {
	for _, name := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION", "AWS_EC2_METADATA_DISABLED"} {
		t.Setenv(name, lab.Setting(t, name))
	}
	finder := skipping.NewFinder(skipping.FinderConfig{
		Storage: origin.Options{Endpoint: lab.Setting(t, "S3_ENDPOINT")}, FilterCache: localcache.Disk{Path: t.TempDir(), Capacity: 16 << 20},
	})
	t.Cleanup(func() { assert.NoError(t, finder.Close()) })

	// Trino has neither unsigned integers nor, in a Hive table, instants.
	var columns []column
	var names, casts, tuples []string
	for _, of := range awkward {
		if names = append(names, of.name); of.sqlType[0] != 'U' && of.name != "tz" {
			columns, casts = append(columns, of), append(casts, fmt.Sprintf("CAST(%s AS %s) %[1]s", of.name, strings.Replace(of.sqlType, "FLOAT", "REAL", 1)))
		}
	}
	random := seeded("trino")
	for _, p := range []string{"'a b'", "'a/b=c%41'", "NULL"} {
		for _, k := range keys[1].values {
			tuples = append(tuples, rowsOfFile(random, 4, p, quote(k)))
		}
	}
	name := "files_" + strings.ToLower(rand.Text()[:8])
	lab.Query(t, fmt.Sprintf("CREATE TABLE %s WITH (format = 'PARQUET', partitioned_by = ARRAY['p', 'k']) AS SELECT %s, CAST(p AS varchar) p, CAST(k AS integer) k FROM (VALUES %s) t(%s, p, k)",
		name, strings.Join(casts, ", "), strings.Join(tuples, ", "), strings.Join(names, ", ")))
	t.Cleanup(func() { lab.Query(t, "DROP TABLE "+name) })
	location := "s3://lake/lab.db/" + name

	all := conditions{Rand: random, columns: slices.Concat(columns, keys), isStrict: true}.list(50 * *scale)
	for group := range slices.Chunk(all, 50) {
		var rows [][]string
		for _, row := range lab.Query(t, fmt.Sprintf(`SELECT DISTINCT "$path", %s FROM %s`, answers(group, ""), name)) {
			rows = append(rows, []string{row[0].(string), row[1].(string)})
		}
		compare(t, finder, skipping.FilesQuery{Target: location}, group, rows, 0.3)
	}

	// Its footers state no order for these.
	for _, where := range []string{"s = '😀😀😀'", "d30 < 0"} {
		selection, err := finder.Files(t.Context(), nil, skipping.FilesQuery{Target: location, Where: where}, nil)
		require.NoError(t, err)
		assert.Positive(t, selection.RuledOut.Footers, where)
	}

	catalog, err := metastore.Open(lab.Setting(t, "METASTORE"), nil, metastore.Options{})
	require.NoError(t, err)
	defer func() { assert.NoError(t, catalog.Close()) }()
	const where = "i < 2 AND k <> 9"
	query := skipping.FilesQuery{Target: "lab." + name, Where: where, Engine: "trino"}
	selection, err := finder.Files(t.Context(), catalog, query, nil)
	require.NoError(t, err)
	assert.Equal(t, 3, selection.UnlistedPartitions)
	var ruledOut []string
	for line := range strings.Lines(selection.Text) {
		if key, isPath := strings.CutPrefix(strings.Trim(line, " ,'\n"), "s3://lake/"); isPath {
			ruledOut = append(ruledOut, key)
		}
	}
	require.NotEmpty(t, ruledOut)
	storage := origintest.Client(t, lab.Setting(t, "S3_ENDPOINT"), origintest.Keys{ID: lab.Setting(t, "AWS_ACCESS_KEY_ID"), Secret: lab.Setting(t, "AWS_SECRET_ACCESS_KEY")})
	ruledOut = append(ruledOut, ruledOut[0]+" it's a copy")
	_, err = storage.CopyObject(t.Context(), &s3.CopyObjectInput{Bucket: new("lake"), Key: &ruledOut[len(ruledOut)-1], CopySource: new("lake/" + url.PathEscape(ruledOut[0]))})
	require.NoError(t, err)
	selection, err = finder.Files(t.Context(), catalog, query, nil)
	require.NoError(t, err)
	count := "SELECT count(*) FROM " + name + " WHERE " + where
	want := lab.Query(t, count)
	require.Positive(t, want[0][0])

	// With the ruled-out files in ruins, the query can succeed only by leaving them unopened.
	for _, key := range ruledOut {
		_, err := storage.PutObject(t.Context(), &s3.PutObjectInput{Bucket: new("lake"), Key: &key, Body: strings.NewReader("no longer Parquet")})
		require.NoError(t, err)
	}
	assert.Equal(t, want, lab.Query(t, count+" AND "+selection.Text))
	_, err = lab.Execute(t.Context(), lab.Setting(t, "TRINO"), count)
	assert.ErrorContains(t, err, "Parquet")
	_, err = finder.Files(t.Context(), catalog, query, nil)
	assert.ErrorContains(t, err, "damaged", "a file that has changed is read again")
}
