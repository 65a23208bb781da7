// Command workload is a container that uses memory as a test tells it to.
// With no arguments it only waits, as a sandbox's process does. Given an
// address, and perhaps a duration of CPU time to spend first, it serves:
//
//	/anon?mib=N           hold exactly N MiB of anonymous memory
//	/cache?mib=N&path=P   write a file of N MiB, by default /cache, and leave it clean in the cache
//	/sparse?gib=N         map a file of N GiB that is all holes, and touch its first page
//	/map?path=P&times=N   map a file N times, and touch every page
//	/scan?path=P          map a file, and keep reading every page
//	/read?path=P          keep reading a file, without mapping it
//	/spin                 keep one core busy
//	/work?cpu=D           answer after spending a duration of CPU time
//	/env?name=N           answer with the value of an environment variable
//	/child?arg=A          start a child process, which with no arguments only waits
//
// It exits on SIGTERM, unless $IGNORE_SIGTERM is set.
package main

import (
	"cmp"
	"io"
	"log"
	"math"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"time"
)

const mib = 1 << 20

var (
	mu   sync.Mutex
	anon [][]byte
)

func main() {
	if len(os.Args) > 2 {
		if err := work(os.Args[2]); err != nil {
			log.Fatal(err)
		}
	}
	if len(os.Args) > 1 {
		for path, action := range map[string]func(*http.Request) error{
			"/anon": setAnon, "/cache": cache, "/map": mapFile, "/scan": scan, "/read": read, "/child": child, "/sparse": mapSparse,
			"/work": func(r *http.Request) error { return work(r.FormValue("cpu")) },
		} {
			http.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
				mu.Lock()
				defer mu.Unlock()
				if err := action(r); err != nil {
					http.Error(w, err.Error(), http.StatusInternalServerError)
				}
			})
		}
		http.HandleFunc("/spin", func(http.ResponseWriter, *http.Request) { go spin() })
		http.HandleFunc("/env", func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, os.Getenv(r.FormValue("name"))) })
		http.HandleFunc("/healthz", func(http.ResponseWriter, *http.Request) {})
		go func() { log.Fatal(http.ListenAndServe(os.Args[1], nil)) }()
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	for <-stop; os.Getenv("IGNORE_SIGTERM") != ""; <-stop {
		log.Print("ignoring SIGTERM")
	}
}

// work spends a duration of CPU time.
func work(duration string) error {
	want, err := time.ParseDuration(duration)
	for start := cpuTime(); cpuTime()-start < want; {
		runtime.Gosched()
	}
	return err
}

func cpuTime() time.Duration {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used) // it cannot fail with these arguments
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

func setAnon(r *http.Request) error {
	want, err := strconv.Atoi(r.FormValue("mib"))
	for ; err == nil && len(anon) > want; anon = anon[:len(anon)-1] {
		err = syscall.Munmap(anon[len(anon)-1])
	}
	for err == nil && len(anon) < want {
		var chunk []byte
		chunk, err = syscall.Mmap(-1, 0, mib, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
		for i := 0; i < len(chunk); i += os.Getpagesize() {
			chunk[i] = 1
		}
		anon = append(anon, chunk)
	}
	return err
}

func cache(r *http.Request) error {
	n, err := strconv.Atoi(r.FormValue("mib"))
	if err != nil {
		return err
	}
	// Each write is clean when it returns.
	f, err := os.OpenFile(cmp.Or(r.FormValue("path"), "/cache"), os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_DSYNC, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	chunk := make([]byte, mib)
	for ; err == nil && n > 0; n-- {
		_, err = f.Write(chunk)
	}
	return err
}

func mapFile(r *http.Request) error {
	times, _ := strconv.Atoi(r.FormValue("times"))
	for range max(times, 1) {
		if _, err := mapAndTouch(r.FormValue("path")); err != nil {
			return err
		}
	}
	return nil
}

func mapSparse(r *http.Request) error {
	gib, err := strconv.Atoi(r.FormValue("gib"))
	if err != nil {
		return err
	}
	f, err := os.Create("/sparse")
	if err != nil {
		return err
	}
	defer f.Close()
	if err := f.Truncate(int64(gib) << 30); err != nil {
		return err
	}
	data, err := syscall.Mmap(int(f.Fd()), 0, gib<<30, syscall.PROT_READ, syscall.MAP_SHARED)
	touch(data[:min(1, len(data))])
	return err
}

func scan(r *http.Request) error {
	data, err := mapAndTouch(r.FormValue("path"))
	if err == nil {
		go func() {
			for range time.Tick(100 * time.Millisecond) {
				touch(data)
			}
		}()
	}
	return err
}

func read(r *http.Request) error {
	f, err := os.Open(r.FormValue("path"))
	if err == nil {
		go func() {
			for range time.Tick(100 * time.Millisecond) {
				if _, err := io.Copy(io.Discard, io.NewSectionReader(f, 0, math.MaxInt64)); err != nil {
					log.Fatal(err)
				}
			}
		}()
	}
	return err
}

func mapAndTouch(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	data, err := syscall.Mmap(int(f.Fd()), 0, int(info.Size()), syscall.PROT_READ, syscall.MAP_SHARED)
	touch(data)
	return data, err
}

func touch(data []byte) {
	var sum byte
	for i := 0; i < len(data); i += os.Getpagesize() {
		sum += data[i]
	}
	runtime.KeepAlive(sum) // or the reads would be optimized away
}

func spin() {
	for page := make([]byte, 1); ; {
		touch(page)
	}
}

func child(r *http.Request) error {
	return exec.Command("/proc/self/exe", r.URL.Query()["arg"]...).Start()
}
