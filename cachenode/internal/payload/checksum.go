package payload

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"hash"
	"hash/crc32"
	"hash/crc64"
	"net/http"
	"strings"

	"github.com/thermocline/thermocline/cachenode/internal/s3err"
)

// nvmeTable has the polynomial of CRC-64/NVME, bits reversed.
var nvmeTable = crc64.MakeTable(0x9a6c9329ac4bc9b5)

var algorithms = map[string]func() hash.Hash{
	"x-amz-checksum-crc32":     func() hash.Hash { return crc32.NewIEEE() },
	"x-amz-checksum-crc32c":    func() hash.Hash { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) },
	"x-amz-checksum-crc64nvme": func() hash.Hash { return crc64.New(nvmeTable) },
	"x-amz-checksum-sha1":      sha1.New,
	"x-amz-checksum-sha256":    sha256.New,
	"x-amz-checksum-sha512":    sha512.New,
}

// checksum is a running hash, and the header that carries it.
type checksum struct {
	hash.Hash
	name string
}

func newChecksum(name string) (*checksum, error) {
	name = strings.ToLower(name)
	if algorithms[name] == nil {
		return nil, s3err.InvalidRequest("X-Amz-Trailer must name one checksum: CRC32, CRC32C, CRC64NVME, SHA1, SHA256 or SHA512.")
	}
	return &checksum{Hash: algorithms[name](), name: name}, nil
}

func (c *checksum) value() string { return base64.StdEncoding.EncodeToString(c.Sum(nil)) }

// CheckDigests compares a body that is held whole with the checksums in its headers.
func CheckDigests(header http.Header, body []byte) error {
	check := func(name string, newHash func() hash.Hash) bool {
		sum := checksum{Hash: newHash()}
		sum.Write(body)
		return header.Get(name) == "" || header.Get(name) == sum.value()
	}
	good := check("Content-Md5", md5.New)
	for name, newHash := range algorithms {
		good = good && check(name, newHash)
	}
	if !good {
		return s3err.BadRequest("BadDigest", "The body does not have the checksum that its headers state.")
	}
	return nil
}
