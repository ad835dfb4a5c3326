// Package methods says what the metastore's methods do, and where their messages name tables and hold locations.
package methods

import (
	"strings"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/metaproxy/internal/message"
)

// Effect is what a call does to the metastore. The zero value assumes the most.
type Effect int

const (
	// Unknown may change anything, the state of its connection included.
	Unknown Effect = iota
	// Read changes nothing, so it may be sent twice.
	Read
	// Write changes the tables that Method.Tables names, or any if it names none.
	Write
	// Aside changes something, but no table or partition.
	Aside
	// Identify is set_ugi.
	Identify
	// Configure changes how its connection is answered from then on.
	Configure
	// Oneway has no reply.
	Oneway
)

// Method describes one method.
type Method struct {
	Effect Effect
	// Label is the name of a known method, and "unknown" for any other.
	Label string
	// RaisesEvent is set for the writes whose success always shows in a notification log.
	RaisesEvent bool

	names  []name
	result result
	cached bool
	// statistics is the path of a flag that asks for column statistics, which change with no event.
	statistics []int16
}

// name is where arguments name a table: two fields of the struct at a path, or of each in a list there.
type name struct {
	path            []int16
	database, table int16
}

// result is where a reply holds an object, or a list of them.
type result struct {
	path  []int16
	shape *shape
}

// Lookup describes any name.
func Lookup(name string) *Method {
	if method := known[name]; method != nil {
		return method
	}
	return unknown
}

// Tables returns those that a call names, and none if any of them cannot be made out.
func (m *Method) Tables(call message.Message) (tables []lake.Table) {
	for _, name := range m.names {
		for holder := range call.Body().Field(name.path...).Items {
			table := tableNamed(holder.Field(name.database).Text(), holder.Field(name.table).Text())
			if table.Database == "" || table.Name == "" {
				return nil
			}
			if len(tables) == 0 || tables[len(tables)-1] != table {
				tables = append(tables, table)
			}
		}
	}
	return tables
}

// Cacheable reports whether the reply depends on nothing but the caller and the one table that is named.
func (m *Method) Cacheable(call message.Message) bool {
	return m.cached && (m.statistics == nil || !call.Body().Field(m.statistics...).IsTrue())
}

// tableNamed drops the catalog from "@catalog#database". The metastore also ignores spaces around a name.
func tableNamed(database, table []byte) lake.Table {
	name := string(database)
	if _, rest, ok := strings.Cut(name, "#"); ok && name[0] == '@' {
		name = rest
	}
	return lake.NewTable(strings.TrimSpace(name), strings.TrimSpace(string(table)))
}
