package config

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/localcache"
)

// Cache holds a cache node's settings.
type Cache struct {
	Listen                    string
	Disks                     []localcache.Disk
	Origins                   []Origin
	Bandwidths, Concurrencies []Limit
	// Admit is empty unless it was set.
	Admit                                         string
	MaxAge                                        time.Duration
	Invalidator, Advertise, AdvertiseS3, NodeName string
	AdmitAlways, AdmitNever                       []lake.Location
	AdmitEncrypted                                bool

	KeysFile, TLSCert, TLSKey, TLSCA, AccessLog string

	Peers          []string
	PeerSecretFile string
	PeerTimeout    time.Duration
}

// Flags defines the settings.
func (c *Cache) Flags(flags *pflag.FlagSet) {
	one(flags, &c.Listen, "listen", "HOST:PORT", "127.0.0.1:9100", parseAddress, "answer S3 requests here")
	many(flags, &c.Disks, "disk", "FOLDER:SIZE", parseDisk, "keep pages in this folder, up to this size")
	many(flags, &c.Origins, "origin", "BUCKET=URL", parseOrigin, "serve s3://bucket, hdfs://nameservice/dir or file:///dir under this bucket name")
	many(flags, &c.Bandwidths, "origin-bandwidth", "BUCKET=SIZE", limitParser("SIZE, such as lake=200MiB", parseSize), "read at most this much a second from an origin")
	many(flags, &c.Concurrencies, "origin-concurrency", "BUCKET=N", limitParser("N, such as lake=64", parseCallCount), "have at most this many calls to an origin under way")
	one(flags, &c.Admit, "admit", "tagged|all", "", oneOf("tagged", "all"), "what to store (default: tagged if there is an invalidator, else all)")
	many(flags, &c.AdmitAlways, "admit-always", "URL", lake.ParseLocation, "store what lies here, tagged or not")
	many(flags, &c.AdmitNever, "admit-never", "URL", lake.ParseLocation, "never store what lies here")
	flags.BoolVar(&c.AdmitEncrypted, "admit-encrypted", false, "store files under SSE-KMS or in HDFS encryption zones, as plain bytes")
	one(flags, &c.MaxAge, "max-age", "DURATION", "30s", parseDuration, "trust a file's version for this long; 0 asks the origin every time")
	one(flags, &c.Invalidator, "invalidator", "URL", "", parseURL, "the invalidator's admin address (default: this process's, if it runs one)")
	one(flags, &c.Advertise, "advertise", "URL", "", parseURL, "where the invalidator reaches this node's admin address (default: from --admin-listen)")
	one(flags, &c.AdvertiseS3, "advertise-s3", "URL", "", parseURL, "where the metastore proxy checks this node's S3 address (default: from --listen)")
	one(flags, &c.NodeName, "node-name", "NAME", "", parseText, "a name that stays the same over restarts (default: host name and --listen; on a ring, an id kept on the disks)")

	one(flags, &c.KeysFile, "keys-file", "FILE", "", parseText, "answer only requests signed with an access key in this YAML file")
	one(flags, &c.TLSCert, "tls-cert", "FILE", "", parseText, "serve --listen over TLS with this PEM certificate")
	one(flags, &c.TLSKey, "tls-key", "FILE", "", parseText, "the certificate's private key")
	one(flags, &c.TLSCA, "tls-ca", "FILE", "", parseText, "the authorities of the peers' certificates (default: the system's)")
	one(flags, &c.AccessLog, "access-log", "FILE", "", parseText, "append a line of JSON for each S3 request; - is standard output")

	flags.Var(&value{placeholder: "HOST:PORT[,…]", list: true, store: func(text string) error {
		peers, err := parsePeers(text)
		c.Peers = append(c.Peers, peers...)
		return err
	}}, "peers", "every node's --listen address; dns:NAME:PORT stands for all the addresses of a name")
	one(flags, &c.PeerSecretFile, "peer-secret-file", "FILE", "", parseText, "a secret that the ring's nodes share; needed with --keys-file")
	one(flags, &c.PeerTimeout, "peer-timeout", "DURATION", "1s", parsePeerTimeout, "go on without a peer that is silent for this long")
}

// Ring holds the settings of the commands that work on a ring.
type Ring struct{ Node string }

// Flags defines the settings.
func (r *Ring) Flags(flags *pflag.FlagSet) {
	one(flags, &r.Node, "node", "URL", "http://127.0.0.1:9101", parseNode, "the admin address of any node of the ring")
}

// parseNode also takes an address as --admin-listen spells it.
func parseNode(text string) (string, error) {
	if _, err := parseAddress(text); err == nil && !strings.Contains(text, "/") {
		text = "http://" + text
	}
	return parseURL(text)
}

func parsePeers(text string) (peers []string, err error) {
	for peer := range strings.SplitSeq(text, ",") {
		peer = strings.TrimSpace(peer)
		address := peer
		if strings.Count(peer, ":") == 2 {
			address = strings.TrimPrefix(peer, "dns:")
		}
		if _, err := parseAddress(address); err != nil || address[0] == ':' || strings.HasSuffix(address, ":0") || strings.Contains(address, "/") {
			return nil, errors.New("want HOST:PORT or dns:NAME:PORT, with commas between")
		}
		peers = append(peers, peer)
	}
	return peers, nil
}

func parsePeerTimeout(text string) (time.Duration, error) {
	timeout, err := parseDuration(text)
	if err == nil && (timeout < 10*time.Millisecond || timeout > time.Hour) {
		err = errors.New("want a duration from 10ms to 1h")
	}
	return timeout, err
}

// Limit bounds the use of one bucket's origin.
type Limit struct {
	Bucket string
	Value  int64
}

func limitParser(want string, parse func(string) (int64, error)) func(string) (Limit, error) {
	return func(text string) (Limit, error) {
		bucket, amount, _ := strings.Cut(text, "=")
		value, err := parse(amount)
		if err != nil || bucket == "" || value <= 0 {
			return Limit{}, errors.New("want BUCKET=" + want + ", above zero")
		}
		return Limit{Bucket: bucket, Value: value}, nil
	}
}

func parseCallCount(text string) (int64, error) { return strconv.ParseInt(text, 10, 32) }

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
