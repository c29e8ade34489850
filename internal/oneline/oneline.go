// Package oneline joins errors for places that show one line: a log, a table, an RPC reply.
package oneline

import "fmt"

// Join is errors.Join, with semicolons in place of line breaks.
func Join(errs ...error) (joined error) {
	for _, err := range errs {
		if joined == nil {
			joined = err
		} else if err != nil {
			joined = fmt.Errorf("%w; %w", joined, err)
		}
	}
	return joined
}
