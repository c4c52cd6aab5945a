package msg

// StartsLike is ReadsLike for the start of a name.
func StartsLike(name []byte, prefix string) bool {
	return len(name) >= len(prefix) && ReadsLike(name[:len(prefix)], prefix)
}
