package units

import "testing"

func TestClipKeepsWholeCharacters(t *testing.T) {
	for _, test := range []struct {
		text     string
		maxBytes int
		want     string
	}{
		{"disk", 10, "disk"},
		{"disk", 2, "di"},
		{"disk", 0, ""},
		{"né", 2, "n"},
		{"né", 3, "né"},
		{"a\xffb", 3, "ab"},
	} {
		if got := Clip(test.text, test.maxBytes); got != test.want {
			t.Errorf("Clip(%q, %d) = %q, want %q", test.text, test.maxBytes, got, test.want)
		}
	}
}
