package placement

import "container/heap"

// A queue is a priority queue. If its order gives items a heap index, any of them
// can be moved or removed.
type queue[T any] struct {
	items []T
	order *ordering[T]
}

type ordering[T any] struct {
	compare   func(a, b T) int
	heapIndex func(T) *int
}

func (q *queue[T]) add(item T) {
	q.items = append(q.items, item)
	q.placed(len(q.items) - 1)
	heap.Fix(q, len(q.items)-1)
}

func (q *queue[T]) remove(item T) { q.take(*q.order.heapIndex(item)) }

// fix restores the order after an item has changed.
func (q *queue[T]) fix(item T) { heap.Fix(q, *q.order.heapIndex(item)) }

func (q *queue[T]) take(at int) T {
	item := q.items[at]
	heap.Remove(q, at)
	return item
}

// front returns the first item, and up to n−1 of those nearest to it.
func (q *queue[T]) front(n int) []T { return q.items[:min(n, len(q.items))] }

func (q *queue[T]) placed(at int) {
	if q.order.heapIndex != nil {
		*q.order.heapIndex(q.items[at]) = at
	}
}

func (q *queue[T]) Len() int { return len(q.items) }

func (q *queue[T]) Less(i, j int) bool { return q.order.compare(q.items[i], q.items[j]) < 0 }

func (q *queue[T]) Swap(i, j int) {
	q.items[i], q.items[j] = q.items[j], q.items[i]
	q.placed(i)
	q.placed(j)
}

// Push and Pop complete heap.Interface. Items go in by add and come out by
// take, which saves boxing them.
func (q *queue[T]) Push(any) { panic("placement: use add") }

func (q *queue[T]) Pop() any {
	last := len(q.items) - 1
	clear(q.items[last:])
	q.items = q.items[:last]
	return nil
}
