package api

import (
	"strings"
	"testing"

	"github.com/sealyard/sealyard/internal/rpc"
	"github.com/sealyard/sealyard/internal/testkit/tlstest"
)

func TestTLSNeverFallsBack(t *testing.T) {
	t.Cleanup(func() { rpc.Trust(nil) })
	certFile, keyFile := tlstest.SelfSigned(t, "127.0.0.1")
	otherCA, _ := tlstest.SelfSigned(t, "127.0.0.1")
	certificate, err := LoadCertificate(certFile, keyFile)
	if err != nil {
		t.Fatal(err)
	}
	address, token := listen(t, streamingMiner(), certificate), tokenFor(t, "admin")

	for _, c := range []struct {
		ca   string
		e    Endpoint
		want string
	}{
		{certFile, certificate.EndpointAt(address, token), ""},
		{otherCA, certificate.EndpointAt(address, token), "SEALYARD_TLS_CA"},
		{certFile, EndpointAt(address, token), "serves TLS only"},
		{certFile, serve(t, &Miner{}, "admin").WithTLS(), "does not use TLS"},
		{certFile, EndpointAt(strings.Replace(address, "127.0.0.1", "localhost", 1), token).WithTLS(), "localhost"},
	} {
		if err := TrustCA(c.ca); err != nil {
			t.Fatal(err)
		}
		client, hangUp := DialMiner(c.e)
		t.Cleanup(hangUp)
		_, err := client.ComputeDataCid(t.Context(), 127, strings.NewReader("hello"))
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.e.Address, err, c.want)
		}
	}
}

func TestADaemonAdvertisesAHostThatItsCertificateCovers(t *testing.T) {
	certificate, err := LoadCertificate(tlstest.SelfSigned(t, "localhost", "*.example", "box.example", "192.0.2.1"))
	if err != nil {
		t.Fatal(err)
	}
	for listening, want := range map[string]string{"192.0.2.1:1": "/ip4/192.0.2.1/tcp/1/tls/http", "192.0.2.2:1": "/dns/box.example/tcp/1/tls/http"} {
		if got := certificate.EndpointAt(listening, "").Address; got != want {
			t.Errorf("%s: got %s, want %s", listening, got, want)
		}
	}
	if _, err := LoadCertificate(tlstest.SelfSigned(t)); err == nil || !strings.Contains(err.Error(), "subjectAltName") {
		t.Errorf("a certificate without a host gave %v", err)
	}
}
