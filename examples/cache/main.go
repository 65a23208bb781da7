// Command cache is an ordinary service whose memory is mostly its tenants'. On port 8080,
// /tenants/NAME answers from $TENANT_MIB of data, which it loads at the first request and
// drops once nobody has asked for three seconds.
package main

import (
	"fmt"
	"hash/crc32"
	"log"
	"math/rand/v2"
	"net/http"
	"os"
	"runtime/debug"
	"strconv"
	"sync"
	"time"
)

const (
	idleTime  = 3 * time.Second
	pageBytes = 256 << 10
)

type tenant struct {
	data     func() []byte
	lastUsed time.Time
}

type cache struct {
	tenantBytes int

	mu      sync.Mutex
	tenants map[string]*tenant
}

func main() {
	mebibytes, err := strconv.Atoi(os.Getenv("TENANT_MIB"))
	if err != nil || mebibytes < 1 {
		log.Fatal("set TENANT_MIB to a number above 0")
	}
	c := &cache{tenantBytes: mebibytes << 20, tenants: map[string]*tenant{}}
	go func() {
		for range time.Tick(time.Second) {
			c.expire()
			debug.FreeOSMemory() // the collector would otherwise let the heap double
		}
	}()
	http.HandleFunc("/healthz", func(http.ResponseWriter, *http.Request) {})
	http.HandleFunc("/tenants/{name}", func(w http.ResponseWriter, r *http.Request) {
		page := c.get(r.PathValue("name"))[rand.N(c.tenantBytes-pageBytes):][:pageBytes]
		fmt.Fprintln(w, crc32.ChecksumIEEE(page))
	})
	server := &http.Server{Addr: ":8080", ReadHeaderTimeout: time.Minute}
	log.Fatal(server.ListenAndServe())
}

func (c *cache) get(name string) []byte {
	c.mu.Lock()
	t := c.tenants[name]
	if t == nil {
		t = &tenant{data: sync.OnceValue(c.load)}
		c.tenants[name] = t
	}
	t.lastUsed = time.Now()
	c.mu.Unlock()
	return t.data()
}

func (c *cache) load() []byte {
	data := make([]byte, c.tenantBytes)
	for i := 0; i < len(data); i += os.Getpagesize() {
		data[i] = byte(rand.Int())
	}
	return data
}

func (c *cache) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, t := range c.tenants {
		if time.Since(t.lastUsed) > idleTime {
			delete(c.tenants, name)
		}
	}
}
