package msg

// AllowSilence lets an upload rest for as long as it likes, as that of a gRPC call may.
// A Stream that wraps another has a method of this name, which passes it on.
func AllowSilence(s Stream) {
	if quiet, ok := s.(interface{ AllowSilence() }); ok {
		quiet.AllowSilence()
	}
}
