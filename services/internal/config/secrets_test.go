package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		"mysql://me:SECRET@db:4000/t":                "mysql://me:xxxxx@db:4000/t",
		`open "s3a://KEY:SE/CR@ET@lake/t": no`:       `open "s3a://KEY:xxxxx@lake/t": no`,
		"s3://a=hdfs://nn:8020/x,http://:1234@proxy": "s3://a=hdfs://nn:8020/x,http://:xxxxx@proxy",
	} {
		assert.Equal(t, want, Redact(text))
	}
	for _, text := range []string{
		"hdfs://nn:8020/t/mail=a@b", "alluxio://zk@host:2181/", "abfs://lake@account/t", "file:///t/at=10:00/mail=a@b", "http://[::1]:9/a@b",
		"thrift://host:9083: no ticket for hive@REALM", "hdfs://nameservice: no ticket for hdfs@REALM", "@every 1m",
	} {
		assert.Equal(t, text, Redact(text))
	}
}

func FuzzRedact(f *testing.F) {
	f.Add("origin ", "me", "/x@y z")
	f.Fuzz(func(t *testing.T, before, user, rest string) {
		if strings.Contains(before+user, "SECRET") || strings.ContainsAny(user, "/@:[ \t\n\f\r") || strings.Contains(rest, "\n") {
			t.Skip()
		}
		require.NotContains(t, Redact(strings.ReplaceAll(before, "://", "")+"s3://"+user+":SECRET"+rest+"@host"), "SECRET")
	})
}
