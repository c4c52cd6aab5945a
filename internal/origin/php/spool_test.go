package php

import (
	"errors"
	"testing"

	"edgego/internal/buf"
)

func TestFolderIsBounded(t *testing.T) {
	const others = folderBytes - 3*maxHeld
	s, piece := spool{&Folder{Path: t.TempDir()}, 1 << 20}, make([]byte, 2*maxHeld)
	s.folder.used.Store(others)
	first, second := &upload{spool: s, held: buf.Get(maxHeld)}, &upload{spool: s, held: buf.Get(maxHeld)}
	if err := first.Data(piece, true); err != nil {
		t.Errorf("within the room: %v", err)
	}
	if err := second.Data(piece, true); !errors.Is(err, errFull) {
		t.Errorf("past the room: %v", err)
	}
	first.Release()
	if second.Release(); s.folder.used.Load() != others {
		t.Errorf("%d bytes are still counted", s.folder.used.Load()-others)
	}
}
