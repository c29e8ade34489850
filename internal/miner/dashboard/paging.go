package dashboard

import (
	"maps"
	"net/url"
	"strconv"
)

// A pager has the links to the pages beside this one. Where the length of the list is known, it says which part is shown.
type pager struct {
	First, Last, Total int
	Previous, Next     string
}

// pageNumber counts from 0. Anything that is not a number is the first page.
func pageNumber(query url.Values, name string) int {
	number, _ := strconv.ParseInt(query.Get(name), 10, 24) // which gives the largest for one that is too large
	return max(0, int(number))
}

// pageOf cuts out the page that the named parameter asks for, or else the last.
func pageOf[T any](all []T, size int, query url.Values, name string) ([]T, pager) {
	number := max(0, min(pageNumber(query, name), (len(all)-1)/size))
	start, end := number*size, min(len(all), (number+1)*size)
	p := numberedPager(query, name, number, end < len(all))
	p.First, p.Last, p.Total = start+1, end, len(all)
	return all[start:end], p
}

func numberedPager(query url.Values, name string, number int, hasNext bool) (p pager) {
	if number > 0 {
		p.Previous = with(query, name, strconv.Itoa(number-1))
	}
	if hasNext {
		p.Next = with(query, name, strconv.Itoa(number+1))
	}
	return p
}

// with returns the link to this page with one parameter changed.
func with(query url.Values, name, value string) string {
	query = maps.Clone(query)
	query.Set(name, value)
	return "?" + query.Encode()
}
