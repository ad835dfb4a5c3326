package versions

import (
	"slices"
	"strings"

	"github.com/thermocline/thermocline/internal/origin"
)

// afterAll, appended to a prefix, sorts after every key with that prefix: UTF-8 has no such byte.
const afterAll = "\xff"

// scope is the keys that a question is about: those from first to last, both included.
type scope struct{ first, last string }

func keyScope(key string) scope { return scope{key, key} }

func prefixScope(prefix string) scope { return scope{prefix, prefix + afterAll} }

func listingScope(query origin.Query) scope {
	listed := prefixScope(query.Prefix)
	if query.After == "" {
		return listed
	}
	listed.first = max(listed.first, query.After+"\x00")
	if strings.HasPrefix(query.After, query.Prefix) {
		// The listing says nothing of the folder that it starts in.
		if folder, rolledUp := query.FolderOf(query.After); rolledUp {
			listed.first = folder + afterAll
		}
	}
	return listed
}

func (s scope) overlaps(other scope) bool { return s.first <= other.last && other.first <= s.last }

// answer says which files exist within a scope. Any other key there is absent, unless it lies in
// one of the folders, which exist and were not looked into.
type answer struct {
	scope
	files map[string]origin.Object
	// folders are sorted, and none lies in another.
	folders []string
}

func newAnswer(s scope, objects ...origin.Object) *answer {
	files := make(map[string]origin.Object, len(objects))
	for _, object := range objects {
		files[object.Key] = object
	}
	return &answer{scope: s, files: files}
}

func listingAnswer(s scope, page origin.Page) *answer {
	if page.Next != nil {
		s.last = page.Next.After
	}
	a := newAnswer(s, page.Objects...)
	a.folders = slices.Sorted(slices.Values(page.Folders))
	return a
}

// LooksInto returns a test of whether a listing says anything of the files under a folder.
func LooksInto(query origin.Query, page origin.Page) func(folder string) bool {
	a := listingAnswer(listingScope(query), page)
	return func(folder string) bool {
		_, rolledUp := slices.BinarySearch(a.folders, folder)
		return !rolledUp && a.overlaps(prefixScope(folder))
	}
}

// gaps returns the parts of the scope between the folders, where alone a key can be absent.
func (a *answer) gaps() []scope {
	gaps, first := make([]scope, 0, len(a.folders)+1), a.first
	for _, folder := range a.folders {
		gaps, first = append(gaps, scope{first, folder}), folder+afterAll
	}
	return append(gaps, scope{first, a.last})
}

func (a *answer) lacks(key string) bool {
	if _, held := a.files[key]; held || !a.overlaps(keyScope(key)) {
		return false
	}
	next, isFolder := slices.BinarySearch(a.folders, key)
	return !isFolder && (next == 0 || !strings.HasPrefix(key, a.folders[next-1]))
}

func (a *answer) contradicts(object origin.Object) bool {
	if file, held := a.files[object.Key]; held {
		return !sameVersion(file, object)
	}
	return a.lacks(object.Key)
}

func sameVersion(a, b origin.Object) bool { return a.Version == b.Version && a.Size == b.Size }
