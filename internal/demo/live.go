package demo

import (
	"crypto/rand"
	"fmt"

	"edgego/internal/config"
)

// The hub's route, and the channel of the live page.
const hubPath, chat = "/live/", "chat"

// AddHub adds the hub that the live page talks to, and returns the key for publishing.
func AddHub(cfg *config.Config) (key string) {
	key = rand.Text()
	cfg.AddOpenHub(hubPath, key, chat)
	return key
}

// HubTour says what to try on that hub, at a server's base URL.
func HubTour(base, key string) string {
	return fmt.Sprintf("  # A broadcast. Open %s/chat in two tabs, or listen and publish here.\n"+
		"  curl -N %[2]s\n  curl -H 'Authorization: Bearer %s' -d hello %[2]s\n\n", base, base+hubPath+chat, key)
}
