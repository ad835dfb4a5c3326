package s3front

import (
	"strconv"
	"strings"
)

// byteRange is the part of a file that a reply carries.
type byteRange struct {
	offset, length int64
	// partial calls for 206 and a Content-Range, even if the range is the whole file.
	partial bool
}

// parseRange applies a Range header to a file's size. As in S3, a header that is malformed or
// names several ranges is ignored. The result is not ok if the range selects nothing.
func parseRange(header string, size int64) (selected byteRange, ok bool) {
	whole := byteRange{length: size}
	spec, isBytes := strings.CutPrefix(header, "bytes=")
	from, to, hasDash := strings.Cut(spec, "-")
	first, hasFirst := parsePosition(from)
	last, hasLast := parsePosition(to)
	switch {
	case !isBytes || !hasDash:
		return whole, true
	case from == "" && hasLast:
		length := min(last, size)
		return byteRange{offset: size - length, length: length, partial: size > 0}, last > 0
	case hasFirst && to == "":
		last = size - 1
	case !hasFirst || !hasLast || first > last:
		return whole, true
	}
	if first >= size {
		return byteRange{}, false
	}
	return byteRange{offset: first, length: min(last, size-1) - first + 1, partial: true}, true
}

// parsePosition reads digits alone. A number too large for int64 lies past the end of any file.
func parsePosition(digits string) (position int64, ok bool) {
	if digits == "" || strings.ContainsFunc(digits, func(c rune) bool { return c < '0' || c > '9' }) {
		return 0, false
	}
	position, _ = strconv.ParseInt(digits, 10, 64) // out of range gives the largest value
	return position, true
}
