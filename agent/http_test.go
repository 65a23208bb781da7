package agent

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestScrapesAreCompressedOnlyWithGzip(t *testing.T) {
	w, err := serveHTTP("127.0.0.1:0", func(err error) { t.Error(err) })
	if err != nil {
		t.Fatal(err)
	}
	defer w.close()
	for accepted, want := range map[string]string{"": "", "gzip": "gzip", "zstd": "", "zstd, gzip": "gzip"} {
		request, answer := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil), httptest.NewRecorder()
		request.Header.Set("Accept-Encoding", accepted)
		w.server.Handler.ServeHTTP(answer, request)
		if got := answer.Header().Get("Content-Encoding"); got != want {
			t.Fatalf("for %q the encoding is %q, want %q", accepted, got, want)
		}
		var body io.Reader = answer.Body
		if want == "gzip" {
			if body, err = gzip.NewReader(body); err != nil {
				t.Fatal(err)
			}
		}
		if text, err := io.ReadAll(body); err != nil || !strings.Contains(string(text), "\ngo_goroutines ") {
			t.Errorf("for %q the scrape is %.80q, %v", accepted, text, err)
		}
	}
}
