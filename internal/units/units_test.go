package units

import "testing"

func TestPrinting(t *testing.T) {
	for _, tc := range [][2]string{
		{Bytes(0), "0"},
		{Bytes(1536 << 20), "1536Mi"},
		{Bytes(1<<20 + 1), "1048577"},
		{Bytes(-1 << 30), "-1Gi"},
		{Bytes(1 << 60), "1024Pi"},
		{HumanBytes(1536 << 20), "1.5Gi"},
		{HumanBytes(1<<20 + 1), "1Mi"},
		{HumanBytes(-1536), "-1.5Ki"},
		{Text(`café "→" C:\x`), `café "→" C:\x`},
		{Text("\"a\"\x1b[2J\n\u009b\u202e\xff"), `"a"\x1b[2J\n\u009b\u202e\xff`},
	} {
		if tc[0] != tc[1] {
			t.Errorf("got %q, want %q", tc[0], tc[1])
		}
	}
}
