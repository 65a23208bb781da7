package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
)

// handover is the part of the webhook's request that the router needs.
type handover struct {
	Step step `json:"step"`
}

type step struct {
	ID    string `json:"id"`
	From  string `json:"from"`
	To    string `json:"to"`
	Users int    `json:"users"`
}

// Without keep-alives every request goes to a Pod that is in its Service now.
var client = &http.Client{Timeout: 2 * time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}

// router knows which version each tenant is on. A real one would keep that in
// a database.
type router struct {
	backends map[string]string

	// mu is held for reading during each request, so that a tenant is dropped
	// from its old version only when no request is on its way there.
	mu      sync.RWMutex
	tenants []string        // the version of each
	handled map[string]bool // by step id
}

func (r *router) addBackend(arg string) error {
	version, url, ok := strings.Cut(arg, "=")
	if !ok {
		return errors.New("want VERSION=URL")
	}
	r.backends[version] = url
	return nil
}

func (r *router) addTenants(arg string) error {
	version, count, _ := strings.Cut(arg, "=")
	n, err := strconv.Atoi(count)
	for range n {
		r.tenants = append(r.tenants, version)
	}
	return err
}

func (r *router) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /tenants", r.count)
	mux.HandleFunc("GET /tenants/{id}", r.forward)
	mux.HandleFunc("POST /handover", r.handOver)
	return mux
}

func (r *router) url(version string, tenant int) string {
	base, ok := r.backends[version]
	if !ok {
		base = strings.ReplaceAll(r.backends["*"], "%s", version)
	}
	return fmt.Sprintf("%s/tenants/%d", base, tenant)
}

func (r *router) count(w http.ResponseWriter, _ *http.Request) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	counts := map[string]int{}
	for _, version := range r.tenants {
		counts[version]++
	}
	_ = json.NewEncoder(w).Encode(counts) // only the client can make it fail
}

func (r *router) forward(w http.ResponseWriter, req *http.Request) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	tenant, err := strconv.Atoi(req.PathValue("id"))
	if err != nil || tenant < 0 || tenant >= len(r.tenants) {
		http.NotFound(w, req)
		return
	}
	body, err := call(http.MethodGet, r.url(r.tenants[tenant], tenant), nil)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	_, _ = w.Write(body) // only the client can make it fail
}

// handOver moves a step's tenants, once however often it is asked.
func (r *router) handOver(w http.ResponseWriter, req *http.Request) {
	var h handover
	if err := json.NewDecoder(req.Body).Decode(&h); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.handled[h.Step.ID] {
		return
	}
	var moving []int
	for tenant, version := range r.tenants {
		if version == h.Step.From && len(moving) < h.Step.Users {
			moving = append(moving, tenant)
		}
	}
	if len(moving) < h.Step.Users {
		http.Error(w, fmt.Sprintf("%s has only %d tenants", h.Step.From, len(moving)), http.StatusConflict)
		return
	}
	for _, tenant := range moving {
		r.tenants[tenant] = h.Step.To
		// A version that cannot be reached has lost its tenants anyway.
		if _, err := call(http.MethodDelete, r.url(h.Step.From, tenant), nil); err != nil {
			log.Print(err)
		}
	}
	r.handled[h.Step.ID] = true
}

// move hands the router the step that is in the environment.
func move(routerURL string) error {
	users, err := strconv.Atoi(os.Getenv("POLYPOD_USERS"))
	if err != nil {
		return errors.New(`POLYPOD_USERS is not set; run this through "polypod migrate --exec"`)
	}
	body, err := json.Marshal(handover{step{os.Getenv("POLYPOD_STEP_ID"), os.Getenv("POLYPOD_FROM"), os.Getenv("POLYPOD_TO"), users}})
	if err == nil {
		_, err = call(http.MethodPost, routerURL+"/handover", body)
	}
	return err
}

func call(method, url string, body []byte) ([]byte, error) {
	req, err := http.NewRequest(method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %s: %s", method, url, resp.Status, bytes.TrimSpace(answer))
	}
	return answer, err
}
