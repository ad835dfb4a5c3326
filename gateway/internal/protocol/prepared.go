package protocol

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// MaxStatementBytes holds the million characters that the engines take by default, in any script.
const MaxStatementBytes = 4 << 20

var decompressor = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(MaxStatementBytes))
})

// prepared takes the last entry of a name, as the engines do.
func (s *Statement) prepared(wanted string) (sql string, found bool, err error) {
	for _, entry := range slices.Backward(s.List("Prepared-Statement")) {
		key, value, _ := strings.Cut(entry, "=")
		if name, _ := url.QueryUnescape(strings.TrimSpace(key)); name != wanted {
			continue
		}
		if sql, err = decodePrepared(strings.TrimSpace(value)); err != nil {
			return "", false, fmt.Errorf("the prepared statement %.100q: %w", wanted, err)
		}
		return sql, true, nil
	}
	return "", false, nil
}

func decodePrepared(value string) (string, error) {
	text, err := url.QueryUnescape(value)
	encoded, isCompressed := strings.CutPrefix(text, "$zstd:")
	if err != nil || !isCompressed {
		return text, err
	}
	compressed, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if err != nil {
		return "", err
	}
	decoder, err := decompressor()
	if err != nil {
		return "", err
	}
	sql, err := decoder.DecodeAll(compressed, nil)
	return string(sql), err
}
