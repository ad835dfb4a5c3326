// Package footer recognises the metadata at the end of Parquet and ORC files.
package footer

import "encoding/binary"

// Length returns how many bytes at the end of a file are its footer, or 0 if it has none that
// we know. tail is the file's last bytes; 256 are always enough. Hive's files often have no
// extension, so only the magic counts.
func Length(tail []byte, fileSize int64) int64 {
	length := parquetLength(tail)
	if length == 0 {
		length = orcLength(tail)
	}
	if length >= fileSize { // both formats also start with a magic
		return 0
	}
	return length
}

func parquetLength(tail []byte) int64 {
	const trailerSize = 8
	if len(tail) < trailerSize {
		return 0
	}
	trailer := tail[len(tail)-trailerSize:]
	if magic := string(trailer[4:]); magic != "PAR1" && magic != "PARE" {
		return 0
	}
	return int64(binary.LittleEndian.Uint32(trailer)) + trailerSize
}

// The fields of ORC's postscript, a protobuf message whose size is the file's last byte.
const (
	orcFooterLength   = 1
	orcMetadataLength = 5
	orcMagic          = 8000

	wireVarint = 0
	wireBytes  = 2
)

func orcLength(tail []byte) int64 {
	if len(tail) == 0 || int(tail[len(tail)-1]) >= len(tail) {
		return 0
	}
	size := int(tail[len(tail)-1])
	script := tail[len(tail)-1-size : len(tail)-1]
	length, isORC := int64(1+size), false
	for len(script) > 0 {
		tag, tagSize := binary.Uvarint(script)
		if tagSize <= 0 {
			return 0
		}
		value, valueSize := binary.Uvarint(script[tagSize:])
		if valueSize <= 0 {
			return 0
		}
		script = script[tagSize+valueSize:]
		switch field, wire := tag>>3, tag&7; {
		case wire == wireBytes && value <= uint64(len(script)):
			isORC = isORC || field == orcMagic && string(script[:value]) == "ORC"
			script = script[value:]
		case wire != wireVarint:
			return 0
		case field == orcFooterLength || field == orcMetadataLength:
			length += int64(min(value, 1<<48))
		}
	}
	if !isORC {
		return 0
	}
	return length
}
