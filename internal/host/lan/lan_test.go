package lan

import (
	"net"
	"strings"
	"testing"
)

// wildcard claims to be bound to every interface, without opening any.
type wildcard struct{ net.Listener }

func (wildcard) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv6unspecified, Port: 3456} }

func TestAWildcardIsNeverAdvertised(t *testing.T) {
	if got, err := SeenFrom(wildcard{}, "127.0.0.1:2345"); err != nil || got.String() != "127.0.0.1:3456" {
		t.Errorf("SeenFrom: got %v, %v", got, err)
	}
	if got := Public(wildcard{}); got.Addr().IsUnspecified() || got.Port() != 3456 {
		t.Errorf("Public: got %v", got)
	}
}

func TestListenNamesTheCause(t *testing.T) {
	taken, err := Listen(" 127.0.0.1:0\r")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	for address, want := range map[string]string{taken.Addr().String(): "in use", "3456": "HOST:PORT", "127.0.0.1:": "HOST:PORT"} {
		if _, err := Listen(address); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", address, err)
		}
	}
}
