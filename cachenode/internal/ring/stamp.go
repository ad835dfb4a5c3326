package ring

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"
)

const (
	stampHeader = "Thermocline-Node"
	sealHeader  = "Thermocline-Seal"
	maxSkew     = 15 * time.Minute
)

var errSeal = errors.New("the seal is wrong: the nodes do not have the same peer secret")

// stamp goes with every call and every reply, so each of them does the work of a ping.
type stamp struct {
	identity
	// View is the digest of the sender's members, and Turn orders its views.
	View uint64 `json:"view"`
	Turn uint64 `json:"turn"`
	// Round rises when the sender greets its peers again.
	Round uint64 `json:"round"`
	// Missed counts the notices that the sender could not give to the receiver.
	Missed uint64 `json:"missed"`
	// Sent is in Unix seconds.
	Sent int64 `json:"sent"`
	// Body is the SHA-256 of an HTTP call's body. So the seal is checked before any of that is read.
	Body string `json:"body,omitempty"`
}

func (i identity) valid() bool { return i.ID != "" && i.Boot != "" && i.Capacity > 0 }

func digestOf(body []byte) string {
	digest := sha256.Sum256(body)
	return hex.EncodeToString(digest[:])
}

func (r *Ring) stampFor(to *Peer) stamp {
	view := r.View()
	own := stamp{identity: r.self, View: view.digest, Turn: view.Turn, Round: r.round.Load(), Sent: time.Now().Unix()}
	if to != nil {
		own.Missed = to.missed.Load()
	}
	return own
}

// putStamp seals a stamp together with what it must not be moved away from.
func (r *Ring) putStamp(header http.Header, to *Peer, subject string, body []byte) {
	own := r.stampFor(to)
	if body != nil {
		own.Body = digestOf(body)
	}
	text, _ := json.Marshal(own) // strings and integers cannot fail
	header.Set(stampHeader, string(text))
	header.Set(sealHeader, r.seal(string(text), subject))
}

func (r *Ring) seal(text, subject string) string {
	mac := hmac.New(sha256.New, r.options.Secret)
	fmt.Fprintf(mac, "%s\n%s\n", text, subject)
	return hex.EncodeToString(mac.Sum(nil))
}

func (r *Ring) takeStamp(header http.Header, subject string) (from stamp, err error) {
	text := header.Get(stampHeader)
	if !hmac.Equal([]byte(header.Get(sealHeader)), []byte(r.seal(text, subject))) {
		return stamp{}, errSeal
	}
	if json.Unmarshal([]byte(text), &from) != nil {
		from = stamp{}
	}
	return from, from.check()
}

func (s stamp) check() error {
	if !s.valid() {
		return errors.New("the other node does not say who it is")
	}
	if time.Since(time.Unix(s.Sent, 0)).Abs() > maxSkew {
		return errors.New("the nodes' clocks are over 15 minutes apart")
	}
	return nil
}
