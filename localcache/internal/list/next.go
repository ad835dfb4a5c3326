package list

// Next returns the element that follows this one in its list, or nil.
func (l *Link[T]) Next() *T { return l.next }
