package sqltext

var (
	volatileSyntax = setOf(`current_date current_time current_timestamp localtime localtimestamp current_user
		current_role current_catalog current_schema current_path tablesample`)
	volatileFunctions = setOf(`now rand random secure_rand secure_random uuid shuffle current_groups version`)
)

// Volatile returns the first thing in sql that can give another result on the same data, or "".
// It knows syntax, such as current_date, TABLESAMPLE, and table, inline and qualified functions,
// and the engines' own volatile functions. It cannot know a plug-in's or a user's functions.
func Volatile(sql string) string {
	l := lexer{sql}
	var earlier, previous token
	for t := l.next(); t.kind != end; earlier, previous, t = previous, t, l.next() {
		switch {
		case t.kind == unclosed:
			return "an unclosed string or comment"
		case t.kind == word && volatileSyntax[t.name()]:
			return t.name()
		case t.is("(") && previous.isName() && volatileFunctions[previous.name()]:
			return previous.name() + "()"
		case t.is("(") && earlier.is("."):
			return "a qualified function"
		case t.is("(") && previous.is("table"):
			return "a table function"
		case t.is("returns") && previous.is(")"):
			return "an inline function"
		}
	}
	return ""
}

// Volatile is Volatile of the statement's text and of its arguments.
func (s Statement) Volatile() string {
	if found := Volatile(s.Text); found != "" {
		return found
	}
	return Volatile(s.Arguments)
}
