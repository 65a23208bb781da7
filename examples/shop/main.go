// Command shop is a small multi-tenant service, for trying PolyPod.
//
//	shop serve    is one version. Each tenant that it serves takes real memory.
//	shop route    sends each tenant's requests to its version, and moves
//	              tenants when it is handed a step.
//	shop move     hands the router the step that "polypod migrate" is taking.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("usage: shop serve|route|move [flags]")
	}
	flags := flag.NewFlagSet("shop "+os.Args[1], flag.ExitOnError)
	parse := func() { _ = flags.Parse(os.Args[2:]) } // it exits on an error

	var err error
	switch os.Args[1] {
	case "serve":
		listen := flags.String("listen", ":8080", "address to serve at")
		mib := flags.Int("tenant-mib", 16, "memory that each tenant takes")
		parse()
		err = serve(*listen, newStore(*mib<<20).handler())
	case "route":
		listen := flags.String("listen", ":8080", "address to serve at")
		r := &router{backends: map[string]string{}, handled: map[string]bool{}}
		flags.Func("backend", "VERSION=URL, where a version is; with * for VERSION, the URL's %s is the version", r.addBackend)
		flags.Func("tenants", "VERSION=COUNT, the tenants to start with", r.addTenants)
		parse()
		err = serve(*listen, r.handler())
	case "move":
		url := flags.String("router", "http://127.0.0.1:8080", "the router's URL")
		parse()
		err = move(*url)
	default:
		err = errors.New("unknown command; use serve, route or move")
	}
	if err != nil {
		log.Fatal("shop: ", err)
	}
}

// serve answers until SIGTERM, and then finishes the requests under way.
func serve(address string, handler http.Handler) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	server := &http.Server{Addr: address, Handler: handler, ReadHeaderTimeout: time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.ListenAndServe() }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		defer log.Print("stopped gracefully")
		return server.Shutdown(context.Background())
	}
}
