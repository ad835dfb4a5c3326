package format

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/zeebo/xxh3"
)

const (
	// Version is the on-disk format that this code reads and writes.
	Version = 1
	// HeaderSize, the magic, the version's place and the checksum are the same in every version.
	HeaderSize = 4096
	// MaxEpochs is how many epochs a header remembers.
	MaxEpochs = 500

	magic       = "THRMPAGE"
	epochsStart = 48
)

var (
	// ErrDamaged means that bytes are not what this version of the format would have written.
	ErrDamaged = errors.New("damaged")
	// ErrNewer means that an intact header names a later version of the format.
	ErrNewer = errors.New("written in a newer format")
)

// Header describes one disk.
type Header struct {
	PageSize int64
	// Salt is drawn anew when the disk is emptied, which voids every older index block.
	Salt uint64
	// Epochs names the periods whose every invalidation this disk has applied, oldest first.
	Epochs []uint64
	// Required is the epoch that another disk must have to be trusted beside this one, or 0.
	Required uint64
}

// Encode returns HeaderSize bytes. Only the latest MaxEpochs epochs are kept.
func (h Header) Encode() []byte {
	epochs := h.Epochs[max(0, len(h.Epochs)-MaxEpochs):]
	raw := make([]byte, sumSize, HeaderSize)
	raw = append(raw, magic...)
	raw = binary.LittleEndian.AppendUint32(raw, Version)
	raw = binary.LittleEndian.AppendUint32(raw, uint32(len(epochs)))
	for _, field := range append([]uint64{uint64(h.PageSize), h.Salt, h.Required}, epochs...) {
		raw = binary.LittleEndian.AppendUint64(raw, field)
	}
	raw = raw[:HeaderSize]
	binary.LittleEndian.PutUint64(raw, xxh3.Hash(raw[sumSize:]))
	return raw
}

// DecodeHeader fails with ErrDamaged or ErrNewer.
func DecodeHeader(raw []byte) (Header, error) {
	field := func(offset int) uint64 { return binary.LittleEndian.Uint64(raw[offset:]) }
	if len(raw) != HeaderSize || field(0) != xxh3.Hash(raw[sumSize:]) || string(raw[8:16]) != magic {
		return Header{}, ErrDamaged
	}
	version, epochs := binary.LittleEndian.Uint32(raw[16:]), binary.LittleEndian.Uint32(raw[20:])
	if version > Version {
		return Header{}, fmt.Errorf("%w (version %d; this build reads version %d)", ErrNewer, version, Version)
	}
	if version < Version || epochs > MaxEpochs {
		return Header{}, ErrDamaged
	}
	h := Header{PageSize: int64(field(24)), Salt: field(32), Required: field(40)}
	for i := range int(epochs) {
		h.Epochs = append(h.Epochs, field(epochsStart+8*i))
	}
	return h, nil
}
