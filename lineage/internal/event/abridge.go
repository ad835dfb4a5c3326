package event

import (
	"bytes"
	"encoding/binary"
	"strings"
)

// abridgeFrom is the size below which an event is not worth a second look.
const abridgeFrom = 2048

// isBulk knows the fields of plans and statistics, which we never read. They are nine tenths of a
// Trino event, and are JSON inside strings, whose many escapes are the decoder's slowest case.
func isBulk(key []byte) bool {
	switch string(key) {
	case "payload", "plan", "jsonPlan", "graphvizPlan", "operatorSummaries", "planNodeStatsAndCosts", "optimizerRulesSummaries":
		return true
	}
	return false
}

// abridge appends data with the strings of its bulk fields emptied. It takes out only what is valid
// inside a string, so the result is JSON exactly if data is.
func abridge(out, data []byte) []byte {
	copied, bulk := 0, false
	for at := 0; ; {
		quote := bytes.IndexByte(data[at:], '"')
		if quote < 0 {
			break
		}
		start := at + quote + 1
		end := stringEnd(data, start)
		if end < 0 {
			break
		}
		at = end + 1
		for at < len(data) && data[at] <= ' ' {
			at++
		}
		if at < len(data) && data[at] == ':' {
			bulk = isBulk(data[start:end])
		} else if bulk {
			out, copied = append(out, data[copied:start]...), end
		}
	}
	return append(out, data[copied:]...)
}

// stringEnd finds the quote that ends a string, or returns -1 if the string is malformed.
func stringEnd(data []byte, at int) int {
	for at < len(data) {
		at += plainPrefix(data[at:])
		for stop := min(at+8, len(data)); at < stop; at++ {
			switch c := data[at]; {
			case c == '"':
				return at
			case c < ' ':
				return -1
			case c != '\\':
			case at+1 < len(data) && strings.IndexByte(`"\/bfnrt`, data[at+1]) >= 0:
				at++
			case at+5 < len(data) && data[at+1] == 'u' && len(bytes.TrimLeft(data[at+2:at+6], "0123456789abcdefABCDEF")) == 0:
				at += 5
			default:
				return -1
			}
		}
	}
	return -1
}

// plainPrefix passes, eight bytes at a time, over ASCII text whose only escapes are \" and \n. It
// does not stop inside an escape.
func plainPrefix(text []byte) int {
	const ones, low, high = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f, 0x8080808080808080
	// Each mask speaks of eight bytes in their high bits. In ASCII no sum carries into a neighbour.
	var carried uint64
	at := 0
	for ; at < len(text)-7; at += 8 {
		word := binary.LittleEndian.Uint64(text[at : at+8 : at+8])
		printable := (word + (0x80-' ')*ones) &^ word
		notQuote, notN := (word^'"'*ones)+low, (word^'n'*ones)+low
		backslash := ^((word ^ '\\'*ones) + low)
		// Each quote is escaped, and all that is escaped is a quote or an n.
		if escaped := backslash<<8 | carried; printable&(escaped&notN^notQuote)&high != high {
			break
		}
		carried = backslash >> 56
	}
	return at - int(carried>>7)
}
