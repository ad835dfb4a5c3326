package protocol

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// MaxStatementBytes holds the million characters that the engines take by default, in any script.
const MaxStatementBytes = 4 << 20

const gap = `(?:\s|--[^\r\n]*[\r\n]|/\*(?:[^*]|\*+[^*/])*\*+/)`

var (
	executeImmediate = regexp.MustCompile(`(?i)^` + gap + `*EXECUTE` + gap + `+IMMEDIATE` + gap + `*'((?:[^']|'')*)'`)
	executeByName    = regexp.MustCompile(`(?i)^` + gap + `*EXECUTE(?:` + gap + `+(\w+)|` + gap + `*"((?:[^"]|"")*)")`)

	decompressor = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(MaxStatementBytes))
	})
)

func (s *Statement) resolve() error {
	if match := executeImmediate.FindStringSubmatch(s.Body); match != nil {
		s.SQL, s.Using = strings.ReplaceAll(match[1], "''", "'"), s.Body[len(match[0]):]
		return nil
	}
	match := executeByName.FindStringSubmatch(s.Body)
	if match == nil {
		return nil
	}
	wanted := match[1] + strings.ReplaceAll(match[2], `""`, `"`)
	for _, entry := range s.List("Prepared-Statement") {
		key, value, _ := strings.Cut(entry, "=")
		if name, _ := url.QueryUnescape(strings.TrimSpace(key)); name != wanted {
			continue
		}
		sql, err := decodePrepared(strings.TrimSpace(value))
		if err != nil {
			return fmt.Errorf("the prepared statement %q: %w", wanted, err)
		}
		s.SQL, s.Using = sql, s.Body[len(match[0]):]
	}
	return nil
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
