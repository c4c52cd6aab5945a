package cli

import "os"

// Windows has no USR1.
var reopenSignals []os.Signal
