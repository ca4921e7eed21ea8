package server

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"go.uber.org/zap"

	"github.com/shoal/shoal/internal/config"
	"github.com/shoal/shoal/server/acl"
)

func (s *Server) busSecret(cfg *config.Config) (string, error) {
	if cfg.ClusterSecret != "" || cfg.ClusterSecretFile == "" {
		return cmp.Or(cfg.ClusterSecret, cfg.RequirePass), nil
	}
	path := cfg.Path(cfg.ClusterSecretFile)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = createSecret(path); err == nil {
			s.log.Info("made a new bus secret, which every node of the cluster must share", zap.String("file", path))
		}
		if err == nil || errors.Is(err, fs.ErrExist) {
			content, err = os.ReadFile(path)
		}
	}
	secret := strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff"))
	if err == nil && secret == "" {
		err = fmt.Errorf("%s is empty", path)
	}
	return secret, err
}

// joiningPassword is the node's own password, unless the cluster has taken it from the default user.
func (s *Server) joiningPassword() string {
	password := s.config.Load().RequirePass
	if s.users.SharesDefault() && !s.users.Default.Rules().Accepts(acl.HashOf([]byte(password))) {
		return ""
	}
	return password
}

// createSecret links a finished file into place, so that of several nodes
// starting on one volume, one wins and none reads half a secret.
func createSecret(path string) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".secret-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(rand.Text() + rand.Text() + "\n")
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Link(file.Name(), path)
}
