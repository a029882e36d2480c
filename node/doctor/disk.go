package doctor

import (
	"errors"
	"os"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/dustin/go-humanize"
)

const (
	// A disk is nearly full below a tenth, unless that is still ampleBytes.
	ampleBytes    = 50e9
	criticalBytes = 1e9
	slowSync      = 250 * time.Millisecond
	probeSyncs    = 5
)

func (f *Findings) diskSpace(free, total uint64) {
	if free < min(total/10, ampleBytes) {
		f.add(faultIf(free < criticalBytes), DiskSpace, "free or add space, or set storage.retain to prune old blocks; a node stops when a write fails",
			"the disk is nearly full: %s of %s is free", humanize.Bytes(free), humanize.Bytes(total))
	}
}

func (f *Findings) diskSpeed(what string, took time.Duration) {
	if took >= slowSync {
		f.add(Warning, DiskSpeed, "put the data folder on a local SSD, and move other work off that disk and off the node's cores",
			"the disk is slow: %s takes %v, and every block waits for several", what, took.Round(time.Millisecond))
	}
}

// probeDisk measures the file system of dir, which no node is there to report on.
func (f *Findings) probeDisk(dir string) {
	if usage, err := vfs.Default.GetDiskUsage(dir); err == nil {
		f.diskSpace(usage.AvailBytes, usage.TotalBytes)
	}
	took, err := medianSync(dir)
	if err != nil {
		f.add(Fault, Home, "run this as the node's user; if you do, mend the folder's owner or the file system", "cannot write in the home: %v", err)
	}
	f.diskSpeed("a synced write", took)
}

func medianSync(dir string) (_ time.Duration, err error) {
	file, err := os.CreateTemp(dir, "doctor-*")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, file.Close(), os.Remove(file.Name())) }()
	times := make([]time.Duration, probeSyncs)
	for i := range times {
		began := time.Now()
		if _, err := file.Write(make([]byte, 4096)); err != nil {
			return 0, err
		}
		if err := file.Sync(); err != nil {
			return 0, err
		}
		times[i] = time.Since(began)
	}
	slices.Sort(times)
	return times[probeSyncs/2], nil
}
