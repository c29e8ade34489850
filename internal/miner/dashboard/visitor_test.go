package dashboard

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"slices"
	"strings"
	"testing"
)

// A visitor is a browser without a script.
type visitor struct {
	t      testing.TB
	client *http.Client
	base   string
}

func (m *madeUp) visitor(t testing.TB) visitor {
	jar, _ := cookiejar.New(nil)
	return visitor{t, &http.Client{Jar: jar}, m.URL}
}

// do sends a request with headers given as name, value, name, value.
func (v visitor) do(method, path, form string, headers ...string) (status int, body string) {
	v.t.Helper()
	r, err := http.NewRequestWithContext(v.t.Context(), method, v.base+path, strings.NewReader(form))
	if err != nil {
		v.t.Fatal(err)
	}
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	response, err := v.client.Do(r)
	if err != nil {
		v.t.Fatal(err)
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(content)
}

func (v visitor) expect(want int, method, path, form string, headers ...string) string {
	v.t.Helper()
	status, body := v.do(method, path, form, headers...)
	if status != want {
		v.t.Fatalf("%s %s: got %d, want %d\n%.500s", method, path, status, want, body)
	}
	return body
}

func (v visitor) get(path string) string { return v.expect(http.StatusOK, http.MethodGet, path, "") }

// link takes a token that is named after its role.
func (v visitor) link(token, query string) string {
	return v.expect(http.StatusOK, http.MethodGet, LinkRoute+query, "", "Authorization", "Bearer "+token)
}

func (m *madeUp) signIn(t testing.TB, token, query string) visitor {
	v := m.visitor(t)
	v.get(v.link(token, query))
	return v
}
