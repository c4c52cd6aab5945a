package config

import "time"

// PHP is an application whose scripts a FastCGI server such as php-fpm runs. A
// request is answered by the file or script that it names, else by its folder's
// `index`, else by `fallback`.
type PHP struct {
	FastCGI
	// The application's folder on this machine. Leave it out if only the server
	// has the files: a path that names no script then goes to `fallback`.
	Root string `yaml:"root" as:"path"`
	// The application's folder as the server sees it, as in another container.
	// By default it is `root`.
	ServerRoot string `yaml:"server_root"`
	// The scripts and files that stand for a folder, tried in order.
	Index []string `yaml:"index" as:"file name" default:"index.php,index.html"`
	// The front controller: paths of scripts under the root, tried in order when
	// nothing else matches. By default it is `index.php` in the route's folder,
	// else in the root. `[]` tries none.
	Fallback []string `yaml:"fallback" as:"file's URL path"`
	// Folders under the root in which no script is run, such as those for uploads.
	NoExec Folders `yaml:"no_exec" as:"URL path"`
	// More variables for scripts, as in `{APP_ENV: prod}`. They replace edgego's own.
	Env map[string]string `yaml:"env"`
	// The largest request body, past which the answer is 413. A body is received
	// whole before its script starts, and a large one waits under `data_dir`.
	MaxUpload Size `yaml:"max_upload" default:"256MiB"`
	// The `Cache-Control` field of the files that are not scripts. By default they have none.
	CacheControl string `yaml:"cache_control" as:"field value"`
}

// FastCGI is a server that runs scripts.
type FastCGI struct {
	// Where it listens: `unix:/path` or `host:port`.
	Server FastCGIAddress `yaml:"server" as:"address" required:"true"`
	// The time to connect to it.
	ConnectTimeout time.Duration `yaml:"connect_timeout" default:"5s" min:"1ms"`
	// How long a script may make no progress, which includes the wait for a free
	// worker. Event streams may stay quiet for ever.
	ResponseTimeout time.Duration `yaml:"response_timeout" default:"60s" min:"1ms"`
	// Whether a connection may take another request that follows at once. `auto`
	// allows that where the worker can be seen to be free: on Unix sockets under
	// Linux. `always` suits applications that never call `fastcgi_finish_request`.
	Reuse string `yaml:"reuse" default:"auto" enum:"auto,always,never"`
}

// The values of FastCGI.Reuse that allow it.
const (
	ReuseAuto   = "auto"
	ReuseAlways = "always"
)

// FastCGIAddress is where a FastCGI server listens.
type FastCGIAddress struct {
	URL              string // canonical text
	Network, Address string // for net.Dial
}

// ScriptSuffix ends the name of every file that is run.
const ScriptSuffix = ".php"
