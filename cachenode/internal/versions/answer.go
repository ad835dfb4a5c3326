package versions

import (
	"strings"

	"github.com/thermocline/thermocline/internal/origin"
)

// afterAll, appended to a prefix, sorts after every key with that prefix: UTF-8 has no such byte.
const afterAll = "\xff"

// scope is the keys that a question is about: those from first to last, both included.
type scope struct {
	first, last string
	// listing, if set, narrows the scope to the keys that it would show one by one.
	listing *origin.Query
}

func keyScope(key string) scope { return scope{first: key, last: key} }

func prefixScope(prefix string) scope { return scope{first: prefix, last: prefix + afterAll} }

func listingScope(query origin.Query) scope {
	listed := prefixScope(query.Prefix)
	if query.After != "" {
		listed.first = max(listed.first, query.After+"\x00")
	}
	listed.listing = &query
	return listed
}

func (s scope) overlaps(other scope) bool { return s.first <= other.last && other.first <= s.last }

func (s scope) covers(key string) bool {
	if key < s.first || key > s.last {
		return false
	}
	if s.listing == nil {
		return true
	}
	if !strings.HasPrefix(key, s.listing.Prefix) {
		return false
	}
	_, rolledUp := s.listing.FolderOf(key)
	return !rolledUp
}

// answer says which files exist within a scope. A key that it covers and does not hold is absent.
type answer struct {
	scope
	files map[string]origin.Object
}

func newAnswer(s scope, objects ...origin.Object) *answer {
	files := make(map[string]origin.Object, len(objects))
	for _, object := range objects {
		files[object.Key] = object
	}
	return &answer{scope: s, files: files}
}

func (a *answer) contradicts(object origin.Object) bool {
	if file, held := a.files[object.Key]; held {
		return !sameVersion(file, object)
	}
	return a.covers(object.Key)
}

func sameVersion(a, b origin.Object) bool { return a.Version == b.Version && a.Size == b.Size }
