package charge

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
)

// ServeIfHelper does the helper's work and exits, if this process was started
// as one. Otherwise it returns at once.
func ServeIfHelper() {
	if os.Args[0] != helperName {
		return
	}
	// It runs inside the budget, and must be killed before any member is.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0) // it is small in any case
	// Should the agent die, the next read or write ends the helper too.
	if err := serve(image{rootFD}, json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)); err != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

func serve(img image, from *json.Decoder, to *json.Encoder) error {
	var job Job
	if err := from.Decode(&job); err != nil {
		return err
	}
	var result Result
	var wanted, room int64
	files := openFitting(img, job, &result)
	for _, f := range files {
		// This frees the room of files that the cgroup held already, and sets
		// the disk writing back all those that are dirty.
		f.drop()
		wanted += f.size
	}
	if err := cmp.Or(to.Encode(wanted), from.Decode(&room)); err != nil {
		return err
	}
	for _, f := range files {
		if f.size <= room && f.reload() == nil {
			result.Files, result.Bytes, room = result.Files+1, result.Bytes+f.size, room-f.size
		} else if !f.guess {
			result.Skipped++
		}
		if err := to.Encode(result); err != nil {
			return err
		}
	}
	result.Finished = true
	return to.Encode(result)
}

// openFitting goes through as many of the job's files as an empty cgroup would
// hold, and returns those that are not in use.
func openFitting(img image, job Job, result *Result) []*cached {
	var files []*cached
	seen := map[[2]uint64]bool{}
	room := job.Bytes
	for _, c := range img.choose(job) {
		skip := func() {
			if !c.guess {
				result.Skipped++
			}
		}
		file, stat, err := img.openRegular(c.path)
		if err != nil {
			if !errors.Is(err, fs.ErrNotExist) { // or else it is another version's
				skip()
			}
			continue
		}
		id := [2]uint64{stat.Dev, stat.Ino}
		f := &cached{File: file, size: mappable(file, stat.Size), guess: c.guess}
		switch {
		case seen[id] || f.size == 0:
			f.Close()
		case f.size > room:
			skip()
			f.Close()
		case f.inUse():
			// Most often by another member, for which it was charged already.
			result.InUse, room = result.InUse+1, room-f.size
			f.Close()
		default:
			files, room = append(files, f), room-f.size
		}
		seen[id] = true
	}
	return files
}
