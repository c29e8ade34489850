package placement

import (
	"slices"
	"unique"
)

// A list is an immutable sequence that is stored once, however many copies there
// are. It takes one word, and can be part of a map's key. The zero list is empty.
type list[T comparable] struct{ head unique.Handle[listNode[T]] }

type listNode[T comparable] struct {
	first T
	rest  list[T]
}

func listOf[T comparable](items []T) (l list[T]) {
	for _, item := range slices.Backward(items) {
		l = list[T]{unique.Make(listNode[T]{item, l})}
	}
	return l
}

func (l list[T]) all(yield func(T) bool) {
	for l != (list[T]{}) {
		node := l.head.Value()
		if !yield(node.first) {
			return
		}
		l = node.rest
	}
}

func (l list[T]) contains(wanted T) bool {
	for item := range l.all {
		if item == wanted {
			return true
		}
	}
	return false
}
