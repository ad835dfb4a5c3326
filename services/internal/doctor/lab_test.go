//go:build e2e

package doctor

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/alluxio/alluxiotest"
	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/metastore/hivetest"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/lineage"
	"github.com/thermocline/thermocline/services/internal/operate"
)

func withMetastore(t *testing.T, address string) Doctor {
	hivetest.NewWriter(t, address).Create("orders", "dt")
	catalog, err := metastore.Open(address, nil, metastore.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { _ = catalog.Close() })
	return Doctor{Catalog: catalog}
}

func TestTheDoctorOnRealServers(t *testing.T) {
	expect(t, withMetastore(t, lab.Setting(t, "METASTORE")), logCheck, operate.OK, "newest event")
	withoutListener := hivetest.Start(t, "-Dhive.metastore.transactional.event.listeners=")
	expect(t, withMetastore(t, withoutListener.Address), logCheck, operate.Failed, "it is off")

	db := storetest.Open(t, storetest.MySQL(t, lab.Setting(t, "STORE")))
	assert.Equal(t, ok(storeCheck, "%s can be read and written", db), Doctor{Store: db}.checkStore(t.Context()))
	_, err := db.ServerTime(t.Context())
	require.NoError(t, err)

	topic := lab.Setting(t, "KAFKA_TOPIC")
	d := Doctor{Lineage: &lineage.Config{KafkaBrokers: []string{lab.Setting(t, "KAFKA")}, KafkaTopics: map[string]string{topic: "bi", "misspelt": "bi"}}}
	for range 2 { // asking must not create it
		expect(t, d, "topic misspelt", operate.Failed, "missing")
	}
	expect(t, d, "topic "+topic, operate.OK, "partitions: 3")
	d.Lineage.KafkaBrokers = []string{lab.UnusedAddress(t)}
	expect(t, d, "kafka", operate.Failed, "refused")

	for name := range strings.FieldsSeq("AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_REGION AWS_EC2_METADATA_DISABLED") {
		t.Setenv(name, lab.Setting(t, name))
	}
	bucket, err := origin.Open(t.Context(), "s3://misspelt", origin.Options{Endpoint: lab.Setting(t, "S3_ENDPOINT")})
	require.NoError(t, err)
	expect(t, Doctor{Origins: map[string]origin.Origin{"lake": bucket}}, "origin lake", operate.Failed, "misspelt")

	expectAlluxio(t, alluxiotest.InLab(t, "alluxio"))
}
