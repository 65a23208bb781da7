package main

import (
	"fmt"
	"net/http"
	"os"
	"sync"
	"syscall"
)

// store holds a working set for each tenant that has asked for anything. The
// memory is mapped directly, so that dropping a tenant gives it straight back
// to the kernel: that is what lets a version shrink.
type store struct {
	tenantBytes int
	mu          sync.Mutex
	tenants     map[string][]byte
}

func newStore(tenantBytes int) *store {
	return &store{tenantBytes: tenantBytes, tenants: map[string][]byte{}}
}

func (s *store) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /tenants/{id}", s.get)
	mux.HandleFunc("DELETE /tenants/{id}", s.drop)
	return mux
}

func (s *store) get(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := r.PathValue("id")
	if s.tenants[id] == nil {
		data, err := syscall.Mmap(-1, 0, s.tenantBytes, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInsufficientStorage)
			return
		}
		for i := 0; i < len(data); i += os.Getpagesize() {
			data[i] = 1
		}
		s.tenants[id] = data
	}
	fmt.Fprintf(w, "served by %s, which holds %d tenants\n", os.Getenv("SHOP_VERSION"), len(s.tenants))
}

func (s *store) drop(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if data := s.tenants[r.PathValue("id")]; data != nil {
		delete(s.tenants, r.PathValue("id"))
		if err := syscall.Munmap(data); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}
}
