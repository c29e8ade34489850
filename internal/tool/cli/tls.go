package cli

import (
	"errors"
	"fmt"
	"os"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/units"
)

const caVariable = "SEALYARD_TLS_CA"

// TLSFlags are the flags that LoadTLS reads.
func TLSFlags() []urfave.Flag {
	return []urfave.Flag{
		&urfave.PathFlag{Name: "tls-cert", EnvVars: []string{"SEALYARD_TLS_CERT"}, Usage: "serve TLS only, with the certificate in this PEM `FILE`"},
		&urfave.PathFlag{Name: "tls-key", EnvVars: []string{"SEALYARD_TLS_KEY"}, Usage: "the PEM `FILE` with the certificate's key"},
		&urfave.PathFlag{Name: "tls-ca", EnvVars: []string{caVariable}, DefaultText: "the system's", Usage: "trust only the authorities in this PEM `FILE`"},
	}
}

// LoadTLS trusts the cluster's CA, and returns a daemon's certificate, or nil if
// it has none. It comes after Locate, so that the flag beats the variable.
func LoadTLS(c *urfave.Context) (*api.Certificate, error) {
	if ca := c.Path("tls-ca"); ca != "" {
		if err := api.TrustCA(ca); err != nil {
			return nil, fmt.Errorf("--tls-ca: %w", err)
		}
	}
	cert, key := c.Path("tls-cert"), c.Path("tls-key")
	if cert == "" && key == "" {
		return nil, nil
	}
	if cert == "" || key == "" {
		return nil, errors.New("--tls-cert and --tls-key go together: give both")
	}
	if info, err := os.Stat(key); err == nil && info.Mode().Perm()&0o007 != 0 {
		Warnf(c, "every user can read the key: run `chmod 600 %s`", key)
	}
	return api.LoadCertificate(cert, key)
}

func trustCAOfVariable() error {
	name := units.Trim(os.Getenv(caVariable))
	if name == "" {
		return nil
	}
	file, err := Path(name)
	if err == nil {
		err = api.TrustCA(file)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", caVariable, err)
	}
	return nil
}
