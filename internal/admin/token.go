package admin

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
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
	token, err := readToken(dataDir)
	if !errors.Is(err, fs.ErrNotExist) {
		return token, err
	}
	if err := createToken(dataDir); err != nil {
		return "", err
	}
	return readToken(dataDir)
}

// createToken writes a private file and links it into place. A link never
// replaces a file and never shows half of one, so processes that start
// together all read the one token that won.
func createToken(dataDir string) error {
	if err := os.MkdirAll(dataDir, 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(dataDir, tokenFile+".*") // mode 0600
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	_, err = fmt.Fprintln(f, rand.Text())
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Link(f.Name(), filepath.Join(dataDir, tokenFile)); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
