// Package list is a doubly linked list whose links live inside its elements.
// With millions of elements, container/list's node for each would double the index.
package list

// Link is embedded in an element. An element is in at most one list at a time.
type Link[T any] struct{ prev, next *T }

// Links gives a List access to the embedded Link.
func (l *Link[T]) Links() *Link[T] { return l }

// Element is a pointer to a struct that embeds a Link.
type Element[T any] interface {
	*T
	Links() *Link[T]
}

// List is empty as its zero value.
type List[T any, P Element[T]] struct{ front, back *T }

// Front returns the oldest element, or nil.
func (l *List[T, P]) Front() *T { return l.front }

// Push adds an element at the back.
func (l *List[T, P]) Push(element *T) {
	*P(element).Links() = Link[T]{prev: l.back}
	if l.back == nil {
		l.front = element
	} else {
		P(l.back).Links().next = element
	}
	l.back = element
}

// Remove takes out an element that is in this list.
func (l *List[T, P]) Remove(element *T) {
	link := P(element).Links()
	if link.prev == nil {
		l.front = link.next
	} else {
		P(link.prev).Links().next = link.next
	}
	if link.next == nil {
		l.back = link.prev
	} else {
		P(link.next).Links().prev = link.prev
	}
	*link = Link[T]{}
}
