package dashboard

import (
	"crypto/sha256"
	_ "embed" // For the style sheet.
	"encoding/base64"
	"errors"
	"html/template"
	"net/http"
	"strings"

	"github.com/sealyard/sealyard/api"
)

//go:embed static/style.css
var styleSheet string

// doorPolicy allows the style sheet inside the page, since a stranger cannot fetch it.
var doorPolicy = func() string {
	sum := sha256.Sum256([]byte(styleSheet))
	return "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'; frame-ancestors 'none'; base-uri 'none'"
}()

// turnAway tells a browser how to get in, and any other client why it did not.
func turnAway(w http.ResponseWriter, r *http.Request, cause error) {
	switch {
	case errors.Is(cause, api.ErrUnreachable): // which says nothing against the visitor
		http.Error(w, cause.Error(), http.StatusServiceUnavailable)
	case !strings.Contains(r.Header.Get("Accept"), "text/html"):
		http.Error(w, cause.Error()+": run `miner dashboard` for a new sign-in link", http.StatusUnauthorized)
	default:
		w.Header().Set("Content-Security-Policy", doorPolicy)
		writePage(w, http.StatusUnauthorized, "door", struct {
			Style template.CSS
			Cause error
		}{template.CSS(styleSheet), cause})
	}
}
