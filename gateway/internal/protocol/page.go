package protocol

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/tidwall/gjson"
)

// Page is one reply to a statement or a poll. Its raw fields point into the text that was parsed.
type Page struct {
	ID, InfoURI, NextURI, PartialCancelURI string
	// Columns and Data are nil if absent. Data is an array of rows, or an object if the result is spooled.
	Columns, Data json.RawMessage
	Stats         Stats
	Error         *Error
	UpdateType    string

	members []member
}

type member struct {
	name  string
	value json.RawMessage
}

// Stats are the figures so far.
type Stats struct {
	State string `json:"state"`
	// PhysicalInputBytes is Trino's alone.
	PhysicalInputBytes int64 `json:"physicalInputBytes"`
	ProcessedBytes     int64 `json:"processedBytes"`
	PeakMemoryBytes    int64 `json:"peakMemoryBytes"`
	CPUTimeMillis      int64 `json:"cpuTimeMillis"`
	ElapsedTimeMillis  int64 `json:"elapsedTimeMillis"`
}

// ParsePage skips over the rows, and neither decodes nor copies them. The text must not change while the page is in use.
func ParsePage(text []byte) (*Page, error) {
	page := new(Page)
	root := gjson.Parse(unsafe.String(unsafe.SliceData(text), len(text)))
	if !root.IsObject() {
		return nil, errors.New("the reply is no JSON object")
	}
	end := 0
	root.ForEach(func(name, value gjson.Result) bool {
		raw := unsafe.Slice(unsafe.StringData(value.Raw), len(value.Raw))
		page.members, end = append(page.members, member{name.Str, raw}), value.Index+len(raw)
		return true
	})
	if string(bytes.TrimSpace(text[min(end, len(text)):])) != "}" {
		return nil, errors.New("the reply is cut short")
	}
	for name, field := range map[string]any{
		"id": &page.ID, "infoUri": &page.InfoURI, "nextUri": &page.NextURI, "partialCancelUri": &page.PartialCancelURI,
		"stats": &page.Stats, "error": &page.Error, "updateType": &page.UpdateType,
	} {
		if raw := page.Raw(name); raw != nil {
			if err := json.Unmarshal(raw, field); err != nil {
				return nil, fmt.Errorf("the reply's %s: %w", name, err)
			}
		}
	}
	if page.ID == "" || page.Raw("stats") == nil {
		return nil, errors.New("the reply has no query id or no stats")
	}
	page.Columns, page.Data = page.Raw("columns"), page.Raw("data")
	return page, nil
}

// Raw returns a member of the reply, such as "warnings", or nil if it is absent or null.
func (p *Page) Raw(name string) json.RawMessage {
	for _, m := range p.members {
		if m.name == name && string(m.value) != "null" {
			return m.value
		}
	}
	return nil
}

// IsSpooled reports whether Data names segments, and so holds no rows.
func (p *Page) IsSpooled() bool { return len(p.Data) > 0 && p.Data[0] == '{' }

// Set replaces or adds a member in what Pieces gives; a nil value removes it. The fields stay as they were parsed.
func (p *Page) Set(name string, value json.RawMessage) {
	at := slices.IndexFunc(p.members, func(m member) bool { return m.name == name })
	switch {
	case at >= 0 && value == nil:
		p.members = slices.Delete(p.members, at, at+1)
	case at >= 0:
		p.members[at].value = value
	case value != nil:
		p.members = append(p.members, member{name, value})
	}
}

// SetText is Set for a string.
func (p *Page) SetText(name, text string) { p.Set(name, quote(text)) }

// Pieces are the page's JSON when joined. Large members are not copied.
func (p *Page) Pieces() (pieces [][]byte) {
	const large = 16 << 10
	piece := []byte{'{'}
	for i, m := range p.members {
		if i > 0 {
			piece = append(piece, ',')
		}
		if piece = append(append(piece, quote(m.name)...), ':'); len(m.value) < large {
			piece = append(piece, m.value...)
		} else {
			pieces, piece = append(pieces, piece, m.value), nil
		}
	}
	return append(pieces, append(piece, '}'))
}

func quote(text string) json.RawMessage { return gjson.AppendJSONString(nil, text) }
