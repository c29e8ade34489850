package units

import "strings"

// Clip returns at most the first maxBytes of text, as valid UTF-8. It drops
// invalid bytes, and so also a character that the cut would split.
func Clip(text string, maxBytes int) string {
	return strings.ToValidUTF8(text[:min(len(text), maxBytes)], "")
}
