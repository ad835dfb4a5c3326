package sqltext

import "strings"

// Kind says what running a statement can do.
type Kind uint8

const (
	// Unknown is anything not understood, such as an EXECUTE of a name that was not prepared.
	// Take it that it may write anywhere.
	Unknown Kind = iota
	// Query only reads: SELECT, WITH, VALUES, TABLE.
	Query
	// Write changes data, definitions or rights.
	Write
	// Metadata runs no query of the user's: SHOW, DESCRIBE, and EXPLAIN without ANALYZE.
	Metadata
	// Session changes the client's state: USE, SET, RESET, PREPARE, DEALLOCATE.
	Session
	// Transaction is START TRANSACTION, COMMIT or ROLLBACK.
	Transaction
)

func (k Kind) String() string {
	return [...]string{"unknown", "query", "write", "metadata", "session", "transaction"}[k]
}

// Name is a table or a view, in lower case. What the text leaves to the session is empty.
type Name struct{ Catalog, Schema, Table string }

// In fills in the session's catalog and schema where the text gave none.
func (n Name) In(catalog, schema string) Name {
	if n.Catalog == "" {
		n.Catalog = strings.ToLower(catalog)
	}
	if n.Schema == "" {
		n.Schema = strings.ToLower(schema)
	}
	return n
}

func (n Name) String() string {
	return strings.TrimLeft(n.Catalog+"."+n.Schema+"."+n.Table, ".")
}

// Statement is what the engine will run for a text.
type Statement struct {
	// Text is the SQL inside any EXECUTE, EXECUTE IMMEDIATE and EXPLAIN ANALYZE.
	Text string
	// Arguments is the text after an EXECUTE's USING: the values of the question marks in Text.
	Arguments string
	// Kind is that of Text.
	Kind Kind
	// Analyze says that EXPLAIN ANALYZE runs Text, and returns a report in place of its rows.
	Analyze bool
	// Targets are the tables and views that a Write changes; both names, for a rename.
	Targets []Name
	// TargetsUnknown says that the statement may change any table: CALL, DROP SCHEMA, GRANT, Unknown.
	TargetsUnknown bool
	// Prepares is the SQL that a PREPARE stores without running it.
	Prepares string
}

// maxWrappers is more than the engines accept, and ends a statement that executes itself.
const maxWrappers = 4

// Parse unwraps and classifies sql. prepared looks up the session's prepared statements, and may be nil.
func Parse(sql string, prepared func(name string) (string, bool)) Statement {
	s := Statement{Text: sql}
	for range maxWrappers {
		if !s.unwrap(prepared) {
			break
		}
	}
	s.classify()
	return s
}

// unwrap takes off one wrapper, and reports whether there was one.
func (s *Statement) unwrap(prepared func(string) (string, bool)) bool {
	l := lexer{s.Text}
	if l.accept("explain", "analyze") {
		l.accept("verbose")
		if l.accept("(", "type") || l.accept("(", "format") { // Presto's options
			for t := l.next(); t.kind != end && !t.is(")"); {
				t = l.next()
			}
		}
		l.skipBlanks()
		s.Text, s.Analyze = l.rest, true
		return true
	}
	if !l.accept("execute") {
		return false
	}
	inner, ok := l.executed(prepared)
	if !ok {
		return false
	}
	s.Text = inner
	if l.accept("using") {
		l.skipBlanks()
		s.Arguments = l.rest
	}
	return true
}

// executed reads what follows EXECUTE, and returns the SQL that it stands for.
func (l *lexer) executed(prepared func(string) (string, bool)) (string, bool) {
	t := l.next()
	if t.is("immediate") && l.peek().kind == text {
		literal, escape := l.next(), byte('\\')
		if l.accept("uescape") {
			chosen, _ := l.next().value(escape)
			if len(chosen) != 1 {
				return "", false
			}
			escape = chosen[0]
		}
		return literal.value(escape)
	}
	switch {
	case prepared == nil || !t.isName():
		return "", false
	case t.kind == quoted:
		return prepared(unquote(t.source))
	}
	return prepared(t.source) // unlike other names, these keep their case
}

func (s *Statement) classify() {
	l := lexer{s.Text}
	switch first := l.next(); {
	case first.isAny("select", "with", "values", "table", "("):
		s.Kind = Query
	case first.isAny("show", "describe", "desc"), first.is("explain") && !l.peek().is("analyze"):
		s.Kind = Metadata
	case first.isAny("use", "set", "reset", "deallocate"):
		s.Kind = Session
	case first.is("prepare"):
		s.Kind = Session
		if l.next().isName() && l.accept("from") {
			l.skipBlanks()
			s.Prepares = l.rest
		}
	case first.isAny("start", "commit", "rollback"):
		s.Kind = Transaction
	case first.isAny("insert", "delete", "update", "merge", "truncate", "create", "drop", "alter",
		"refresh", "comment", "analyze", "call", "grant", "revoke", "deny"):
		targets, known := l.targets(first)
		s.Kind, s.Targets, s.TargetsUnknown = Write, targets, !known
	default:
		s.TargetsUnknown = true
	}
}

// targets reads on from a write's first word.
func (l *lexer) targets(verb token) (targets []Name, known bool) {
	var names, column bool
	switch verb.name() {
	case "insert", "merge":
		names = l.accept("into")
	case "delete":
		names = l.accept("from")
	case "update", "analyze":
		names = true
	case "comment":
		column = l.accept("on", "column")
		names = column || l.accept("on") && l.acceptRelationKind()
	case "call":
		return nil, strings.Join(l.nameParts(), ".") == "system.runtime.kill_query"
	case "create", "drop", "alter", "truncate", "refresh":
		if verb.is("create") && l.accept("schema") {
			return nil, true
		}
		l.accept("or", "replace")
		names = l.acceptRelationKind()
		_ = l.accept("if", "exists") || l.accept("if", "not", "exists")
	}
	if !names {
		return nil, false
	}
	parts := l.nameParts()
	if column && len(parts) > 0 {
		parts = parts[:len(parts)-1]
	}
	target, ok := nameOf(parts)
	if !ok {
		return nil, false
	}
	if !l.accept("rename", "to") {
		return []Name{target}, true
	}
	renamed, ok := nameOf(l.nameParts())
	if !ok {
		return nil, false
	}
	// Versions differ on whether a bare new name is in the session's schema or in the table's.
	targets = []Name{target, renamed}
	if beside := renamed.In(target.Catalog, target.Schema); beside != renamed {
		targets = append(targets, beside)
	}
	return targets, true
}

func (l *lexer) acceptRelationKind() bool {
	return l.accept("table") || l.accept("view") || l.accept("materialized", "view")
}

// nameParts reads a dotted name. It returns nil if there is none, or if it is cut short.
func (l *lexer) nameParts() []string {
	var parts []string
	for l.peek().isName() {
		part := l.next()
		if part.kind == word { // a branch, as in orders@audit, is part of its table
			part.source, _, _ = strings.Cut(part.source, "@")
		}
		if parts = append(parts, part.name()); !l.accept(".") {
			return parts
		}
	}
	return nil
}

func nameOf(parts []string) (Name, bool) {
	switch len(parts) {
	case 1:
		return Name{Table: parts[0]}, true
	case 2:
		return Name{Schema: parts[0], Table: parts[1]}, true
	case 3:
		return Name{parts[0], parts[1], parts[2]}, true
	}
	return Name{}, false
}
