// Package curve lays points of several dimensions along one line, and cuts that line into files.
package curve

import "fmt"

// Curve is a way through a grid.
type Curve string

const (
	// Linear sorts by the first coordinate, then by the second, and so on.
	Linear Curve = "linear"
	// ZOrder interleaves the coordinates' bits.
	ZOrder Curve = "zorder"
	// Hilbert visits the same nested cells as ZOrder, but only ever steps to a neighbour.
	Hilbert Curve = "hilbert"
)

// All lists the curves, simplest first.
var All = []Curve{Linear, ZOrder, Hilbert}

// MaxDimensions leaves each coordinate 8 bits of a position.
const MaxDimensions = 8

// Bits is how many bits each coordinate has.
func Bits(dimensions int) int { return min(16, 64/dimensions) }

// Position numbers a point whose coordinates have the given bits. It fills the result from its
// highest bit down, so points with a common prefix share a cell. It overwrites the point.
func (c Curve) Position(point []uint32, bits int) (position uint64) {
	switch c {
	case Linear:
		for _, coordinate := range point {
			position = position<<bits | uint64(coordinate)
		}
	case Hilbert:
		transpose(point, bits)
		fallthrough
	case ZOrder:
		for bit := bits - 1; bit >= 0; bit-- {
			for _, coordinate := range point {
				position = position<<1 | uint64(coordinate>>bit&1)
			}
		}
	default:
		panic(fmt.Sprintf("no curve is named %q", c))
	}
	return position << (64 - bits*len(point))
}

// transpose turns a point into the one whose interleaved bits are its Hilbert number, by Skilling's
// method. Masks stand in for its branches, which no processor could predict.
func transpose(point []uint32, bits int) {
	first := point[0]
	for bit := bits - 1; bit > 0; bit-- {
		below := uint32(1)<<bit - 1
		first ^= below & -(first >> bit & 1)
		for i := 1; i < len(point); i++ {
			isSet := -(point[i] >> bit & 1)
			swapped := (first ^ point[i]) & below &^ isSet
			first ^= below&isSet | swapped
			point[i] ^= swapped
		}
	}
	point[0] = first
	for i := 1; i < len(point); i++ {
		point[i] ^= point[i-1]
	}
	var carry uint32
	for bit := bits - 1; bit > 0; bit-- {
		carry ^= (1<<bit - 1) & -(point[len(point)-1] >> bit & 1)
	}
	for i := range point {
		point[i] ^= carry
	}
}
