package miner

import (
	"context"

	"github.com/sealyard/sealyard/api"
)

func (m *miner) authAPI() api.Auth {
	return api.Auth{
		AuthVerify: m.verifyToken,
		AuthNew: func(_ context.Context, permissions []api.Permission) ([]byte, error) {
			token, err := m.secret.Sign(permissions)
			return []byte(token), err
		},
	}
}

func (m *miner) verifyToken(_ context.Context, token string) ([]api.Permission, error) {
	return m.secret.Verify(token)
}
