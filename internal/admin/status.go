package admin

import "time"

// Backend is the running server, as the API sees it. Its methods are called
// from many goroutines.
type Backend interface {
	// Status describes the server now.
	Status() Status
	// Reload reads the configuration again. If it fails, nothing has changed.
	Reload() error
	// Ready reports whether the server wants new traffic.
	Ready() bool
}

// Status is the body of GET /v1/status. Counts run from the process's start.
type Status struct {
	Version      string      `json:"version"`
	PID          int         `json:"pid"`
	Started      time.Time   `json:"started"`
	ConfigFile   string      `json:"config_file"` // empty for a one-line server
	Generation   int         `json:"generation"`  // rises with each reload
	Engine       string      `json:"engine"`
	EngineReason string      `json:"engine_reason"`
	Loops        int         `json:"loops"`
	Listeners    []string    `json:"listeners"`
	Sites        int         `json:"sites"`
	Routes       int         `json:"routes"`
	Connections  int64       `json:"connections"` // open now
	Requests     uint64      `json:"requests"`
	Draining     bool        `json:"draining"`
	Cache        CacheStatus `json:"cache"`
}

// CacheStatus is the cache's part of Status.
type CacheStatus struct {
	Objects int64  `json:"objects"`
	Bytes   int64  `json:"bytes"`
	Limit   int64  `json:"limit"`
	Hits    uint64 `json:"hits"`
	Misses  uint64 `json:"misses"`
}

// Reloaded is the body of a successful POST /v1/reload.
type Reloaded struct {
	ConfigFile string `json:"config_file"`
	Generation int    `json:"generation"`
}
