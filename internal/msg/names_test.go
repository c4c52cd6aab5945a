package msg

import "testing"

func TestNamesThatReadAlike(t *testing.T) {
	for name, alike := range map[string]bool{"x-user": true, "X_USER": true, "X.User": true, "X~User": true, "X:User": false, "X0User": false, "XUser": false} {
		if ReadsLike(name, "X-User") != alike || IsDisguised([]byte(name)) != (alike && name[1] != '-') {
			t.Errorf("%s: want %v", name, alike)
		}
	}
}
