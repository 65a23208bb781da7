package main

import (
	"net/http"
	"syscall"
)

// /fork makes a child that only waits, and keeps all memory copy-on-write.
func init() {
	http.HandleFunc("/fork", func(w http.ResponseWriter, _ *http.Request) {
		pid, _, errno := syscall.RawSyscall6(syscall.SYS_CLONE, uintptr(syscall.SIGCHLD), 0, 0, 0, 0, 0)
		for pid == 0 { // the child has no other thread, so it must not enter the runtime
			_, _, _ = syscall.RawSyscall6(syscall.SYS_PPOLL, 0, 0, 0, 0, 0, 0)
		}
		if errno != 0 {
			http.Error(w, errno.Error(), http.StatusInternalServerError)
		}
	})
}
