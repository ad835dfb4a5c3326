package columns

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

const (
	encryptedMagic = "PARE"
	// longestFooter is what ReadFooter takes into memory.
	longestFooter = 128 << 20
)

var (
	// ErrDamaged marks the errors that are about a Parquet file's bytes, and not about reading them.
	ErrDamaged = errors.New("damaged, cut short or not Parquet")
	// ErrEncrypted is for a footer that cannot be read without a key.
	ErrEncrypted = errors.New("it is encrypted")
)

// Damaged returns an ErrDamaged with its cause.
func Damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// ReadRange fails for a range that the file does not hold whole.
func ReadRange(file io.ReaderAt, offset, length int64) ([]byte, error) {
	content := make([]byte, length)
	_, err := io.ReadFull(io.NewSectionReader(file, offset, length), content)
	return content, err
}

// ReadFooter decodes a Parquet file's footer, and returns the file from the footer's start to its end. With
// nothing to decode into, it makes sure that the Parquet library, which allocates whatever a footer claims, can have it.
func ReadFooter(file io.ReaderAt, size int64, into any) (tail []byte, err error) {
	if size < int64(len(magic))+trailerBytes {
		return nil, Damaged("it has only %d bytes", size)
	}
	unread := max(0, size-guessedTail)
	if tail, err = ReadRange(file, unread, size-unread); err != nil {
		return nil, err
	}
	trailer := tail[len(tail)-trailerBytes:]
	length := int64(binary.LittleEndian.Uint32(trailer))
	start := size - trailerBytes - length
	switch ending := string(trailer[4:]); {
	case ending == encryptedMagic:
		return nil, ErrEncrypted
	case ending != magic:
		return nil, Damaged("it does not end in %s", magic)
	case start < int64(len(magic)):
		return nil, Damaged("its footer is longer than the file")
	case length > longestFooter:
		return nil, fmt.Errorf("its footer is longer than %d MiB", longestFooter>>20)
	case start >= unread:
		tail = tail[start-unread:]
	default:
		head, err := ReadRange(file, start, unread-start)
		if err != nil {
			return nil, err
		}
		tail = append(head, tail...)
	}
	if into == nil {
		into = new(struct {
			Version int32 `thrift:"1"`
		})
	}
	if _, err := DecodeThrift(tail[:length], into); err != nil {
		return nil, Damaged("its footer cannot be decoded: %.200s", err)
	}
	return tail, nil
}
