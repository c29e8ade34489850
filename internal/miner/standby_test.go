package miner

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAStandbyLimitsHeadersAsTheMinerInChargeDoes(t *testing.T) {
	server := httptest.NewUnstartedServer(nil)
	server.Config = newStandbyServer()
	server.Start()
	defer server.Close()
	for padding, want := range map[int]int{32 << 10: http.StatusServiceUnavailable, 36 << 10: http.StatusRequestHeaderFieldsTooLarge} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
		if err != nil {
			t.Fatal(err)
		}
		request.Header.Set("Padding", strings.Repeat("x", padding))
		response, err := server.Client().Do(request)
		if err != nil {
			t.Fatal(err)
		}
		if _ = response.Body.Close(); response.StatusCode != want {
			t.Errorf("%d bytes: got %s, want %d", padding, response.Status, want)
		}
	}
}
