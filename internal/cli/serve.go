package cli

import (
	"errors"
	"os"
	"os/signal"
	"syscall"

	"edgego/internal/server"
)

// serve runs the server that start returns until a signal stops it. Signals are
// caught from before the first listener opens, so none that follows a
// successful connection can kill the process.
func serve(start func() (*server.Server, error)) error {
	// A log's reader may go away. Writes to it should fail, not the process.
	signal.Ignore(syscall.SIGPIPE)
	stop := notify(2, syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT)
	reload := notify(1, syscall.SIGHUP)
	reopen := notify(1, reopenSignals...)

	srv, err := start()
	if err != nil {
		return err
	}
	done := make(chan struct{})
	defer close(done)
	// These run aside, so that one stuck on a file cannot hold up a stop.
	go func() {
		for {
			select {
			case <-reload:
				_ = srv.Reload() // the server logs the result
			case <-reopen:
				srv.ReopenLogs()
			case <-done:
				return
			}
		}
	}()

	<-stop
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		srv.Drain()
	}()
	select {
	case <-drained:
		return nil
	case <-stop:
		return errors.New("stopped by a second signal, with requests still under way")
	}
}

// notify returns a channel that holds up to size of the given signals.
func notify(size int, signals ...os.Signal) <-chan os.Signal {
	c := make(chan os.Signal, size)
	for _, s := range signals { // one by one, as Notify takes none to mean all
		signal.Notify(c, s)
	}
	return c
}
