package nodeapi

import (
	"fmt"
	"net/http"
)

// versionHeader goes with every call and every reply, as OLDEST-NEWEST.
const versionHeader = "Thermocline-Protocol"

// versions is the range of the protocol that a release speaks. Two releases work together if theirs overlap.
type versions struct{ oldest, newest int }

// spoken must include the newest version of the release before. A new field or call is no new version,
// since readers skip what they do not know. Calls are written so that the oldest version reads them.
var spoken = versions{oldest: 1, newest: 1}

func (v versions) String() string { return fmt.Sprintf("%d-%d", v.oldest, v.newest) }

// check passes a message that states no version, such as a person's call with curl.
func (v versions) check(header http.Header, other string) error {
	text := header.Get(versionHeader)
	if text == "" {
		return nil
	}
	var theirs versions
	if _, err := fmt.Sscanf(text, "%d-%d", &theirs.oldest, &theirs.newest); err != nil || theirs.String() != text || theirs.oldest > theirs.newest {
		return fmt.Errorf("the %s header must be OLDEST-NEWEST, such as %s", versionHeader, v)
	}
	age := "old"
	if theirs.oldest > v.newest {
		age = "new"
	} else if theirs.newest >= v.oldest {
		return nil
	}
	return fmt.Errorf("the %s is too %s: it speaks versions %s of the daemons' protocol, and the other end %s; upgrade one release at a time", other, age, theirs, v)
}
