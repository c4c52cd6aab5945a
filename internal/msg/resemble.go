package msg

// Resembles reports whether some origin may take two names of fields or parameters
// for one: they differ only in letter case, or in which punctuation they have.
func Resembles[S string | []byte](a []byte, b S) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range a {
		if looseByte(a[i]) != looseByte(b[i]) {
			return false
		}
	}
	return true
}

func looseByte(c byte) byte {
	if c == '-' || c == '.' || c == ' ' || c == '[' {
		return '_'
	}
	return Lower(c)
}
