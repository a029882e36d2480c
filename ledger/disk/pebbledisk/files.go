package pebbledisk

import (
	"errors"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// files is the file system as Pebble sees it.
//
// Once the store has failed, no file changes. Failures of the log and of
// the folder go to health and not to Pebble, which would end the process with a
// stack trace if it met one while changing logs.
type files struct {
	vfs.FS
	dir    string
	health *health
}

func newFiles(fs vfs.FS, dir string, h *health) files {
	fence := errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && op.Kind != errorfs.OpFileClose {
			return h.err()
		}
		return nil
	})
	return files{errorfs.Wrap(fs, fence), fs.PathJoin(dir), h}
}

func (f files) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := f.FS.Create(name, category)
	if f.PathDir(name) == f.dir && strings.HasSuffix(name, ".log") {
		return f.quiet(file, err)
	}
	if err == nil && strings.HasPrefix(f.PathBase(name), "MANIFEST") {
		// Pebble syncs the folder only after it has also made the file that points
		// to a new manifest, and a crash could keep just that one.
		if err := f.syncDir(f.PathDir(name)); err != nil {
			return nil, errors.Join(err, file.Close())
		}
	}
	return file, err
}

func (f files) syncDir(name string) error {
	dir, err := f.FS.OpenDir(name)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// ReuseForWrite is only called for logs.
func (f files) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return f.quiet(f.FS.ReuseForWrite(old, name, category))
}

func (f files) OpenDir(name string) (vfs.File, error) {
	dir, err := f.FS.OpenDir(name)
	if err != nil || f.PathJoin(name) != f.dir {
		return dir, err
	}
	return quietFile{dir, f.health}, nil
}

// quiet wraps a new log, or a stand-in for one that could not be made.
func (f files) quiet(file vfs.File, err error) (vfs.File, error) {
	if err != nil {
		f.health.note(err)
		file, err = vfs.NewMem().Create("log", vfs.WriteCategoryUnspecified)
	}
	return quietFile{file, f.health}, err
}

// quietFile reports its failures to health alone.
type quietFile struct {
	vfs.File
	health *health
}

func (q quietFile) Write(p []byte) (int, error) {
	_, err := q.File.Write(p)
	return len(p), q.swallow(err)
}

func (q quietFile) SyncTo(length int64) (bool, error) {
	full, err := q.File.SyncTo(length)
	return full, q.swallow(err)
}

func (q quietFile) Sync() error     { return q.swallow(q.File.Sync()) }
func (q quietFile) SyncData() error { return q.swallow(q.File.SyncData()) }
func (q quietFile) Close() error    { return q.swallow(q.File.Close()) }

func (q quietFile) swallow(err error) error {
	q.health.note(err)
	return nil
}
