package s3front

import (
	"net/http"
	"strings"

	"github.com/thermocline/thermocline/internal/origin"
)

// decide returns the status of a GET or HEAD of this version, and the bytes that go with it.
func decide(header http.Header, object origin.Object) (status int, selected byteRange) {
	if status = checkConditions(header, object); status != http.StatusOK {
		return status, byteRange{}
	}
	switch selected, ok := parseRange(field(header, "Range"), object.Size); {
	case !ok:
		return http.StatusRequestedRangeNotSatisfiable, byteRange{}
	case selected.partial:
		return http.StatusPartialContent, selected
	default:
		return http.StatusOK, selected
	}
}

// checkConditions lets a condition on the ETag overrule its fellow on the date.
func checkConditions(header http.Header, object origin.Object) (status int) {
	if etags := field(header, "If-Match"); etags != "" {
		if !namesVersion(etags, object.Version) {
			return http.StatusPreconditionFailed
		}
	} else if modified, ok := modifiedSince(field(header, "If-Unmodified-Since"), object); ok && modified {
		return http.StatusPreconditionFailed
	}
	if etags := field(header, "If-None-Match"); etags != "" {
		if namesVersion(etags, object.Version) {
			return http.StatusNotModified
		}
	} else if modified, ok := modifiedSince(field(header, "If-Modified-Since"), object); ok && !modified {
		return http.StatusNotModified
	}
	return http.StatusOK
}

// namesVersion takes ETags with or without quotes, since the Java SDK strips them.
func namesVersion(etags, version string) bool {
	for etag := range strings.SplitSeq(etags, ",") {
		if etag = strings.TrimSpace(etag); etag == "*" || strings.Trim(etag, `"`) == version {
			return true
		}
	}
	return false
}

// modifiedSince compares whole seconds, which is all that the header holds.
func modifiedSince(date string, object origin.Object) (modified, ok bool) {
	if date == "" {
		return false, false
	}
	since, err := http.ParseTime(date)
	return object.Modified.Unix() > since.Unix(), err == nil
}

// field is Header.Get for a name that is canonical already, which Get would check on every hit.
func field(header http.Header, name string) string {
	if values := header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}
