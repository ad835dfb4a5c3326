//go:build e2e

package deployments

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/metastore/hivetest"
	"github.com/thermocline/thermocline/internal/origin/origintest"
)

func put(t *testing.T, bucket origintest.Bucket, key, content string) {
	_, err := bucket.Client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: &bucket.Name, Key: &key, Body: strings.NewReader(content)})
	require.NoError(t, err)
}

// event is a new query of the cluster bi, on a table without partitions.
func event(database, table string) string {
	return fmt.Sprintf(`{"id":%q,"time":%q,"cluster":"bi","reads":[{"database":%q,"table":%q}]}`,
		rand.Text(), time.Now().Add(-time.Minute).Format(time.RFC3339), database, table)
}

func openCatalog(t *testing.T, address string) metastore.Catalog {
	catalog, err := metastore.Open(address, nil, metastore.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, catalog.Close()) })
	return catalog
}

const tableContent = "some rows"

// tableIn makes the table orders, whose one file is orders/file in the bucket.
func tableIn(t *testing.T, hive *hivetest.Writer, bucket origintest.Bucket) lake.Partition {
	put(t, bucket, "orders/file", tableContent)
	table := hive.Create("orders").Partition(lake.Unpartitioned)
	hive.Alter(table, func(e *hivetest.Entry) { e.Location = "s3://" + bucket.Name + "/orders" })
	return table
}

func locationOf(t require.TestingT, catalog metastore.Catalog, partition lake.Partition) string {
	found, err := catalog.Partitions(context.Background(), partition.Table, []string{partition.Name})
	require.NoError(t, err)
	return string(found[partition.Name].Location)
}

func queryThrough(t require.TestingT, gateway string) {
	rows, err := lab.Execute(context.Background(), gateway, "SELECT 1")
	require.NoError(t, err)
	require.Equal(t, [][]any{{int64(1)}}, rows)
}
