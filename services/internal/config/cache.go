package config

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/thermocline/thermocline/localcache"
)

// Cache holds a cache node's settings.
type Cache struct {
	Listen               string
	Disks                []localcache.Disk
	Origins              []Origin
	S3Endpoint, S3Region string
	// Admit is empty unless it was set.
	Admit                            string
	MaxAge                           time.Duration
	Invalidator, Advertise, NodeName string
}

// Flags defines the settings.
func (c *Cache) Flags(flags *pflag.FlagSet) {
	one(flags, &c.Listen, "listen", "HOST:PORT", "127.0.0.1:9100", parseAddress, "answer S3 requests here")
	many(flags, &c.Disks, "disk", "FOLDER:SIZE", parseDisk, "keep pages in this folder, up to this size")
	many(flags, &c.Origins, "origin", "BUCKET=URL", parseOrigin, "serve s3://bucket or file:///dir under this bucket name")
	one(flags, &c.S3Endpoint, "s3-endpoint", "URL", "", parseURL, "the S3 server of the s3:// origins, if it is not Amazon's")
	one(flags, &c.S3Region, "s3-region", "NAME", "", parseText, "their region (default: that of the AWS settings)")
	one(flags, &c.Admit, "admit", "tagged|all", "", oneOf("tagged", "all"), "what to store (default: tagged if there is an invalidator, else all)")
	one(flags, &c.MaxAge, "max-age", "DURATION", "30s", parseDuration, "trust a file's version for this long; 0 asks the origin every time")
	one(flags, &c.Invalidator, "invalidator", "URL", "", parseURL, "the invalidator's admin address (default: this process's, if it runs one)")
	one(flags, &c.Advertise, "advertise", "URL", "", parseURL, "where the invalidator reaches this node's admin address (default: from --admin-listen)")
	one(flags, &c.NodeName, "node-name", "NAME", "", parseText, "a name that stays the same over restarts (default: host name and --listen)")
}

func parseDisk(text string) (localcache.Disk, error) {
	colon := strings.LastIndexByte(text, ':')
	if colon <= 0 {
		return localcache.Disk{}, errors.New("want FOLDER:SIZE, such as /ssd1/cache:2TiB")
	}
	capacity, err := parseSize(text[colon+1:])
	if err == nil && capacity == 0 {
		err = errors.New("the size is zero")
	}
	return localcache.Disk{Path: text[:colon], Capacity: capacity}, err
}

// Origin is a bucket's name and the address of what it holds.
type Origin struct{ Bucket, Address string }

func parseOrigin(text string) (Origin, error) {
	bucket, address, _ := strings.Cut(text, "=")
	if bucket == "" || strings.Contains(bucket, "/") || !strings.Contains(address, "://") {
		return Origin{}, errors.New("want BUCKET=URL, such as lake=s3://lake or lake=file:///data/lake")
	}
	return Origin{Bucket: bucket, Address: address}, nil
}
