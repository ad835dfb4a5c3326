package config

import (
	"github.com/spf13/pflag"

	"github.com/thermocline/thermocline/internal/origin"
)

// Storage says how to reach the lake's files.
type Storage struct{ origin.Options }

// Flags defines the settings.
func (s *Storage) Flags(flags *pflag.FlagSet) {
	one(flags, &s.Endpoint, "s3-endpoint", "URL", "", parseURL, "the S3 server of s3:// locations, if it is not Amazon's")
	one(flags, &s.Region, "s3-region", "NAME", "", parseText, "its region (default: that of the AWS settings)")
	one(flags, &s.HadoopConf, "hadoop-conf", "FOLDER", "", parseText, "Hadoop's settings, for hdfs:// and viewfs:// locations (default: $HADOOP_CONF_DIR)")
}
