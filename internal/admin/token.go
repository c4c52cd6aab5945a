package admin

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"edgego/internal/datadir"
)

// tokenFile is the name of the token's file in the data folder.
const tokenFile = "admin.token"

func readToken(dataDir string) (string, error) {
	path := filepath.Join(dataDir, tokenFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("read the admin token: %w", err)
	}
	token := strings.TrimSpace(string(data))
	if token == "" {
		return "", fmt.Errorf("%s is empty; delete it and the server will make a new token", path)
	}
	return token, nil
}

// ensureToken returns the token in dataDir, which it makes if there is none.
func ensureToken(dataDir string) (string, error) {
	create := func() ([]byte, error) { return []byte(rand.Text() + "\n"), nil }
	if _, err := datadir.Ensure(filepath.Join(dataDir, tokenFile), create); err != nil {
		return "", err
	}
	return readToken(dataDir)
}
