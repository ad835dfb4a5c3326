package lake

import "strings"

// Within reports whether l is one of the folders, or lies under one.
func (l Location) Within(folders map[Location]bool) bool {
	for end := len(l); end > 0 && len(folders) > 0; end = strings.LastIndexByte(string(l[:end]), '/') {
		if folders[l[:end]] {
			return true
		}
	}
	return false
}
