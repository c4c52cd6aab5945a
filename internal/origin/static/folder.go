package static

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"edgego/internal/disk"
)

var (
	// errAbsent means that a name leads to no regular file inside the root.
	errAbsent = errors.New("no such file")
	// errChanged means that a file is not the version that it was a moment ago.
	errChanged = errors.New("the file keeps changing while it is being read")
)

// folder is a root, opened for one visit: so a link to it that has been swapped
// is followed at the next, and all the files of a visit come from one release.
type folder struct{ *os.Root }

func openFolder(root string) (folder, error) {
	r, err := os.OpenRoot(root + string(filepath.Separator)) // which refuses a FIFO without opening it
	return folder{r}, err
}

// stamp returns the stamp of a regular file.
func (f folder) stamp(name string) (disk.Stamp, error) {
	info, err := within(f, name, f.Stat)
	if err != nil {
		return disk.Stamp{}, err
	} else if !info.Mode().IsRegular() {
		return disk.Stamp{}, errAbsent
	}
	return disk.StampOf(info), nil
}

// lacks rules a name out in one system call, where os.Root takes two more for
// each folder on the way. That way must be known to stay in the root.
func (f folder) lacks(name string) bool {
	_, err := os.Lstat(f.Name() + name)
	return os.IsNotExist(err)
}

// open opens the file that stamp was just taken of. It may have been written since.
func (f folder) open(name string, stamp disk.Stamp) (*os.File, error) {
	file, err := within(f, name, func(name string) (*os.File, error) { return f.OpenFile(name, disk.ReadFlags, 0) })
	if errors.Is(err, errAbsent) {
		return nil, errChanged
	} else if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || disk.StampOf(info).Identity != stamp.Identity {
		_ = file.Close()
		return nil, errChanged
	}
	return file, nil
}

// within applies an operation of os.Root, which refuses every absolute link. One
// that ends inside the root is tried again by its relative name, so it is still
// os.Root that keeps to the root.
func within[T any](f folder, name string, operation func(string) (T, error)) (T, error) {
	result, err := operation(name)
	if _, bySystem := errors.AsType[syscall.Errno](err); err != nil && !bySystem {
		if resolved, ok := f.resolve(name); ok {
			result, err = operation(resolved)
		}
	}
	if errno, bySystem := errors.AsType[syscall.Errno](err); err != nil && (!bySystem || disk.Absent(errno)) {
		err = errAbsent
	}
	return result, err
}

// resolve returns a name without links for the same file. Every step must end in
// the root, or a client could look around outside it on a way that leads back in.
func (f folder) resolve(name string) (resolved string, ok bool) {
	root, err := filepath.EvalSymlinks(f.Name())
	if err != nil || !filepath.IsLocal(name) {
		return "", false
	}
	for segment := range strings.SplitSeq(name, "/") {
		if resolved, err = filepath.EvalSymlinks(filepath.Join(root, resolved, segment)); err == nil {
			resolved, err = filepath.Rel(root, resolved)
		}
		if err != nil || !filepath.IsLocal(resolved) {
			return "", false
		}
	}
	return resolved, true
}

// isAlias reports whether a name that leads to a file is not how its folders list
// it. Some file systems ignore case and trailing dots, or add short names, and
// such a spelling would get round a route or the hiding of a file.
func (f folder) isAlias(name string) bool {
	if runtime.GOOS == "linux" && !f.ignoresCase(name) {
		return false
	}
	return !f.lists(name)
}

func (f folder) ignoresCase(name string) bool {
	other := strings.ToUpper(name)
	if other == name {
		other = strings.ToLower(name)
	}
	_, err := f.Lstat(other)
	return other != name && err == nil
}

func (f folder) lists(name string) bool {
	for ; name != "."; name = path.Dir(name) {
		dir, err := within(f, path.Dir(name)+"/.", f.Open)
		if err != nil {
			return false
		}
		names, _ := dir.Readdirnames(0)
		if _ = dir.Close(); !slices.Contains(names, path.Base(name)) {
			return false
		}
	}
	return true
}
