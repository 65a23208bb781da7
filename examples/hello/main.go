// Command hello is an ordinary service, which knows nothing of how it is
// released. On port 8080 it serves HTTP, and gRPC's health service. Each answer
// gives $GREETING, the version that its image sets in $HELLO_VERSION, and its
// host name; gRPC has that in the header "answer". /metrics counts the answers
// for Prometheus.
//
// To try out a bad release, set $FAULT. The service is then well until its first
// request, which with "error" it answers with 500, like all that follow. With
// "crash" it exits, with "leak" it takes memory until it is killed, and with
// "unready" its /healthz begins to fail.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
)

func main() {
	host, err := os.Hostname()
	if err != nil {
		log.Fatal(err)
	}
	answer := fmt.Sprintf("%s from %s on %s", cmp.Or(os.Getenv("GREETING"), "hello"), os.Getenv("HELLO_VERSION"), host)
	log.Print("answering with: ", answer)
	if err := serve(":8080", handler(answer, os.Getenv("FAULT"))); err != nil {
		log.Fatal(err)
	}
}

func handler(answer, fault string) http.Handler {
	rpc := grpc.NewServer()
	grpc_health_v1.RegisterHealthServer(rpc, health.NewServer())
	var isUnready atomic.Bool
	hello := func(w http.ResponseWriter, r *http.Request) {
		switch isUnready.Store(fault == "unready"); {
		case fault == "leak":
			for leaked := []byte(answer); ; {
				leaked = append(leaked, leaked...)
			}
		case fault == "crash":
			log.Fatal("crashing, as $FAULT says")
		case fault == "error":
			http.Error(w, answer, http.StatusInternalServerError)
		case strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc"):
			w.Header().Set("Answer", answer)
			rpc.ServeHTTP(w, r)
		default:
			fmt.Fprintln(w, answer)
		}
	}

	opts := prometheus.CounterOpts{Name: "http_requests_total", Help: "The requests that were answered."}
	requests := promauto.NewCounterVec(opts, []string{"code"})
	mux := http.NewServeMux()
	mux.Handle("/", promhttp.InstrumentHandlerCounter(requests, http.HandlerFunc(hello)))
	mux.Handle("/metrics", promhttp.Handler())
	mux.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) {
		if isUnready.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	return mux
}

// serve answers until SIGTERM, and then finishes the requests under way.
func serve(address string, handler http.Handler) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	server := &http.Server{Addr: address, Handler: handler, ReadHeaderTimeout: time.Minute, Protocols: &http.Protocols{}}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	failed := make(chan error, 1)
	go func() { failed <- server.ListenAndServe() }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return server.Shutdown(context.Background())
	}
}
