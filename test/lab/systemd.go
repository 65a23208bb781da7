package lab

import (
	"maps"
	"os"
	"os/exec"
)

// WantUnchangedByReload has the VM's systemd reload, which writes every unit's
// limits again from what it remembers, and checks a tree of cgroups.
func WantUnchangedByReload(t T, group string) {
	t.Helper()
	before := Settings(t, group)
	// A value that systemd was not told shows when it has been through the tree.
	canary := CgroupFile(group, "", "memory.low")
	Check(t, os.WriteFile(canary, []byte("4096"), 0))
	Output(t, exec.Command("systemctl", "daemon-reload"))
	Output(t, exec.Command("systemctl", "is-active", "dbus")) // answered only after the writes
	if after := Settings(t, group); !maps.Equal(before, after) {
		t.Fatalf("before a reload the limits were\n%v\nand after it\n%v", before, after)
	}
}
