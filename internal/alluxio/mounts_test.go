package alluxio_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/thermocline/thermocline/internal/alluxio"
	"github.com/thermocline/thermocline/internal/lake"
)

func TestAddress(t *testing.T) {
	mounts := []lake.Mount{
		{Origin: "hdfs://nn", Address: "alluxio://a:1"},
		{Origin: "s3://lake", Address: "alluxio://a:1/cloud/lake"},
		{Origin: "s3://lake/hot", Address: "alluxio://a:1/hot"},
	}
	for location, want := range map[lake.Location]lake.Location{
		"hdfs://nn/w/t/h=10%3A00": "alluxio://a:1/w/t/h=10%3A00",
		"hdfs://nn/w/a b+c;é":     "alluxio://a:1/w/a b+c;é",
		"hdfs://nn/hotter":        "alluxio://a:1/hotter",
		"s3://lake/t":             "alluxio://a:1/cloud/lake/t",
		"s3://lake/hot/t":         "alluxio://a:1/hot/t",
	} {
		got, err := alluxio.Address(mounts, location)
		assert.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for location, why := range map[lake.Location]string{
		"":                  "no read-only mount",
		"s3://lake2/t":      "no read-only mount",
		"hdfs://nn:8020/t":  "no read-only mount",
		"hdfs://nn":         "root of a mount",
		"s3://lake/hot":     "root of a mount",
		"hdfs://nn/cloud":   "root of a mount",
		"hdfs://nn/hot":     "hides it",
		"hdfs://nn/hot/t":   "hides it",
		"s3://lake/t/a?b":   "for another",
		`s3://lake/t/a\b`:   "for another",
		"s3://lake/t//p":    "for another",
		"s3://lake/t/../..": "for another",
		"s3://lake/t/\xff":  "for another",
	} {
		_, err := alluxio.Address(mounts, location)
		assert.ErrorIs(t, err, alluxio.ErrNotServed, location)
		assert.ErrorContains(t, err, why, location)
	}
}
